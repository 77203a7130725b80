/*
 * The table of functions that Go's runtime keeps for its own tracebacks, and that stripping leaves
 * in. Formats from Go 1.2 on. Names last as long as the Elf.
 */
#pragma once

#include "binary/unwind/code_image.h"

enum go_function_flag {
	GO_TOP_FRAME = 1,
	GO_WRITES_SP = 2, /* other than by a constant, so that its heights may be wrong */
	GO_ASSEMBLY = 4,
};

struct go_function {
	const char *name;
	uint64_t start, size;
	unsigned int flags; /* of enum go_function_flag; none before Go 1.17 */
	struct reader heights; /* for go_heights_next() */
};

/* A run of instructions over which the function's frame has one size. */
struct go_height {
	uint64_t start, end;
	int32_t bytes;
};

/* A result other than 0 ends the walk, and is returned. */
typedef int go_function_visitor(const struct go_function *function, void *context);

/* Visits functions in ascending order; none if the file is not Go. Returns 0 or -ENOMEM. */
int go_table_for_each(Elf *elf, go_function_visitor *visit, void *context);

/* A run to start with, and the step to each real one. False after the last. */
struct go_height go_heights_start(const struct go_function *function);
bool go_heights_next(struct reader *heights, struct go_height *height);
