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

struct go_table;

/* The readers are for go_runs_next(). */
struct go_function {
	const char *name;
	uint64_t start, size;
	unsigned int flags; /* of enum go_function_flag; none before Go 1.17 */
	struct reader heights; /* of its frame, in bytes */

	/* From Go 1.18 on: the numbers of the file, the line and the inlined call, or -1 for none.
	 */
	struct reader files, lines, calls;
	uint32_t first_line; /* from Go 1.20 on */

	struct go_table *table; /* private, as are these */
	uint32_t unit, tree;
};

/* A run of instructions that have one value. */
struct go_run {
	uint64_t start, end;
	int32_t value;
};

struct go_call {
	const char *name; /* of the inlined function */
	uint32_t first_line; /* likewise */
	uint64_t site; /* an instruction that has the line of the call */
};

/* A result other than 0 ends the walk, and is returned. */
typedef int go_function_visitor(const struct go_function *function, void *context);

/* Visits functions in ascending order; none if the file is not Go. Returns 0 or -ENOMEM. */
int go_table_for_each(Elf *elf, go_function_visitor *visit, void *context);

/* A run to start with, and the step to each real one. False after the last. */
struct go_run go_runs_start(const struct go_function *function);
bool go_runs_next(struct reader *runs, struct go_run *run);

/* The file of that number, or NULL. */
const char *go_function_file(const struct go_function *function, int32_t number);

/* The inlined calls with the first `count` numbers. False if they make no sense. */
bool go_function_calls(const struct go_function *function, struct go_call *calls, size_t count);
