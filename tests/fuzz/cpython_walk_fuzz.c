/* The input is a struct cpython_layout, and also the memory that is walked with it. */
#include "walk_fuzz.h"

#define ROOT 128
#define THREAD_POINTER 0x7000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct remote_thread thread = {
		.table.offset = ROOT, .thread_pointer = THREAD_POINTER, .futex = ROOT, .lines = true
	};
	struct image image = image_of(data, size);

	remote_read(&image.remote, &thread.table.python, sizeof(thread.table.python), 0);
	check_walk(&image, &thread, NULL);
	return 0;
}
