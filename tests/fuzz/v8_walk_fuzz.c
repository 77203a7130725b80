/*
 * The input is a struct v8_layout and a thread's registers, at these offsets. It is also the memory
 * that is walked with them, and begins as a page of V8's heap does.
 */
#include "walk_fuzz.h"

#define LAYOUT 16
#define PC 120
#define REGISTERS 128

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static uint64_t runs;
	/* A worker remembers the sites of a process, and each input is another. */
	struct remote_thread thread = {
		.table.kind = RUNTIME_JS, .state.exact = true, .seed = ++runs << 32, .lines = true
	};
	struct image image = image_of(data, size);

	remote_read(&image.remote, &thread.table.v8, sizeof(thread.table.v8), LAYOUT);
	remote_read(&image.remote, &thread.state.pc, sizeof(thread.state.pc), PC);
	remote_read(&image.remote, thread.state.regs, sizeof(thread.state.regs), REGISTERS);
	check_walk(&image, &thread, NULL);
	return 0;
}
