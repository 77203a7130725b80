/* The distinct stacks of a page, with their names and processes, in an order that no id affects. */
#pragma once

#include "format/name_set.h"

/* Set `names.profiles` and `names.spelling` in a zeroed one. */
struct stack_list {
	struct name_set names;
	struct intern processes;
	uint32_t *places; /* by sample of SIDE_AFTER: that of its stack in the list */
	uint32_t *process_places; /* by id in `processes` */
	size_t frame_count; /* of the call tree */

	struct intern keys;
	ARRAY(struct listed_stack) stacks;
};

/*
 * Appends the page's members "names", "kinds", "paths", "processes" and "stacks". `samples` stand
 * for those of SIDE_AFTER. Call it once. Returns 0 or -ENOMEM.
 */
int stack_list_write(struct stack_list *list, const struct sample *samples, struct buffer *out);

void stack_list_free(struct stack_list *list);
