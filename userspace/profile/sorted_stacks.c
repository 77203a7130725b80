#include "profile/sorted_stacks.h"

#include <errno.h>

#include "base/macros.h"

static uint32_t count_shared(const struct sorted_stack *a, const struct sorted_stack *b)
{
	uint32_t shared = 0, most = MIN(a->depth, b->depth);

	while (shared < most &&
	       a->frames[a->depth - 1 - shared] == b->frames[b->depth - 1 - shared])
		shared++;
	return shared;
}

static int compare_stacks(const void *left, const void *right)
{
	const struct sorted_stack *a = left, *b = right;
	uint32_t shared = count_shared(a, b);

	if (shared == MIN(a->depth, b->depth))
		return COMPARE(a->depth, b->depth);
	return COMPARE(a->frames[a->depth - 1 - shared], b->frames[b->depth - 1 - shared]);
}

int sorted_stacks_make(struct sorted_stacks *sorted, const struct profile *profile,
		       const struct sample *samples, size_t count)
{
	uint32_t *places = calloc(profile_stack_count(profile), sizeof(*places)); /* from 1 */
	int err = places ? 0 : -ENOMEM;

	for (size_t i = 0; !err && i < count; i++) {
		struct sorted_stack stack = { .id = samples[i].stack, .value = samples[i].value };
		size_t depth;

		if (places[stack.id]) {
			sorted->stacks.items[places[stack.id] - 1].value += stack.value;
			continue;
		}
		stack.frames = profile_stack(profile, stack.id, &depth);
		stack.depth = depth;
		err = array_push(&sorted->stacks, stack);
		places[stack.id] = sorted->stacks.count;
	}
	free(places);
	array_sort(&sorted->stacks, compare_stacks);
	for (size_t i = 1; i < sorted->stacks.count; i++)
		sorted->stacks.items[i].shared =
			count_shared(&sorted->stacks.items[i - 1], &sorted->stacks.items[i]);
	return err;
}
