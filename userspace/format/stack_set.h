/*
 * One profile, or the two of a diff, as a format shows it: stacks of spelled names, with those
 * that read the same merged. Set `spelling` in a zeroed set, then add profiles.
 */
#pragma once

#include "format/name_set.h"

struct stack_entry {
	const uint32_t *names; /* the root frame first, the leaf last */
	size_t depth; /* at least 1 */
	uint64_t values[SIDE_COUNT];
};

struct stack_set {
	struct spelling spelling;
	bool marks_no_root; /* a stack with no root frame starts with NAME_NONE */

	struct name_set names;
	struct intern stacks;
	ARRAY(struct stack_entry) entries;
	uint64_t totals[SIDE_COUNT];
};

/* Adds `after`, and `before` unless it is NULL. Call it once. Returns 0 or -ENOMEM. */
int stack_set_fill(struct stack_set *set, const struct profile *before,
		   const struct profile *after);

/* Orders entries name by name from the root, a stack before those that it is the start of. */
void stack_set_sort_by_name(struct stack_set *set);

/* Orders entries by ascending value, then by name. */
void stack_set_sort_by_value(struct stack_set *set);

/* "" for NAME_NONE. */
const char *stack_set_name(const struct stack_set *set, uint32_t id);

void stack_set_free(struct stack_set *set);
