/*
 * The input is a struct hotspot_layout, a thread's registers and a name from a perf map, at these
 * offsets. It is also the memory that is walked with them.
 */
#include "walk_fuzz.h"

#define PC 192
#define REGISTERS 200
#define MAPPED 464

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct remote_thread thread = { .table.kind = RUNTIME_JAVA,
					.state.exact = true,
					.futex = 1,
					.seed = 1ULL << 40,
					.lines = true };
	struct image image = image_of(data, size);
	char mapped[48] = "";

	remote_read(&image.remote, &thread.table.java, sizeof(thread.table.java), 0);
	remote_read(&image.remote, &thread.state.pc, sizeof(thread.state.pc), PC);
	remote_read(&image.remote, thread.state.regs, sizeof(thread.state.regs), REGISTERS);
	remote_read(&image.remote, mapped, sizeof(mapped) - 1, MAPPED);
	check_walk(&image, &thread, mapped);
	return 0;
}
