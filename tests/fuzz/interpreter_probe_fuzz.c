/* The input is a loaded ELF file. A layout that is taken from it must fit a walk's blocks. */
#include <stdlib.h>

#include "memory_fuzz.h"
#include "resolve/runtime/probe.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct probe_request request = { .kinds = ~0U,
					 .count = 1,
					 .files = { { .start = IMAGE_PERIOD,
						      .end = IMAGE_PERIOD + size } } };
	struct probe_reply reply = { .data_end = 4 * IMAGE_PERIOD + 8192 };
	const struct cpython_layout *layout = &reply.finding.table.python;
	struct image image = image_of(data, size);

	probe_files(&image.remote, &request, &reply);
	if (reply.found + reply.plain + reply.unreadable != 1)
		abort();
	if (reply.found && reply.finding.fault == RUNTIME_NO_FAULT &&
	    reply.finding.table.kind == RUNTIME_PYTHON &&
	    (layout->thread_size > CPYTHON_BLOCK_SIZE || layout->frame_size > CPYTHON_BLOCK_SIZE ||
	     layout->code_size > CPYTHON_BLOCK_SIZE || layout->at.text_data > CPYTHON_BLOCK_SIZE))
		abort();
	return 0;
}
