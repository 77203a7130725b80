/* The self and total time of each function. */
#pragma once

#include "format/name_set.h"

struct function_row {
	uint64_t self[SIDE_COUNT], total[SIDE_COUNT];
	uint32_t name;
	uint32_t group; /* the root frame with --by; else NAME_NONE */
	bool is_root; /* a thread may have the name of a function */
};

/* Set the first fields of `names` in a zeroed one, and the next three if not all rows are wanted.
 */
struct function_rows {
	struct name_set names;
	size_t wanted;
	int (*compare)(const void *left, const void *right, void *context);
	void *context;

	ARRAY(struct function_row) all; /* in no order */
	size_t dropped; /* rows that are not among the first that are wanted */
};

/* Returns 0 or -ENOMEM. */
int function_rows_count(struct function_rows *rows);

void function_rows_free(struct function_rows *rows);
