/* The rows of the screen's tables, in their order. Functions return 0 or -ENOMEM. */
#pragma once

#include "format/stack_set.h"

enum row_role {
	ROW_FUNCTION,
	ROW_OWNER, /* a process, a thread or another label's value */
	ROW_OTHER,
	ROW_HEADING,
};

struct row {
	const char *name, *note; /* foreign text */
	enum row_role role;
	int section; /* lower ones come first */
	uint64_t self, total, waits;

	/* Of an owner: the filter that keeps its samples. */
	enum label label;
	uint32_t number;
	const char *value; /* NULL for a number */
};

/* A zeroed one is empty. Fill it once. It must not outlive the profile. */
struct rows {
	ARRAY(struct row) all;
	struct intern texts, keys;
};

enum ranking {
	RANK_SELF,
	RANK_TOTAL,
	RANK_OWN, /* by self time, in which a program's function has what libraries do for it */
};

int rows_of_functions(struct rows *rows, const struct profile *profile, enum ranking ranking);

/* Where pids or threads are not told apart, their processes or comms stand in. */
int rows_of_owners(struct rows *rows, const struct profile *profile, enum label label);

/* By the program's call and the kind of wait. Waits that may be idle come last. */
int rows_of_waits(struct rows *rows, const struct profile *profile);

/* Its callers, the function itself, and its callees. Each counts once in a stack. */
int rows_of_calls(struct rows *rows, const struct stack_set *stacks, const char *function);

void rows_free(struct rows *rows);
