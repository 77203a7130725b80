#include "profile/fold.h"

#include <errno.h>
#include <string.h>

#include "base/macros.h"
#include "profile/sorted_stacks.h"

/*
 * For each stack, how many of its frames from the root have at least `least` under them. The stacks
 * under a frame stand together, so that is the most that any run of such weight around it shares.
 */
static void find_heavy_depths(const struct sorted_stacks *sorted, uint64_t least, uint32_t *depths)
{
	const struct sorted_stack *stacks = sorted->stacks.items;
	size_t count = sorted->stacks.count;

	for (size_t first = 0; first < count; first++) {
		uint64_t value = stacks[first].value;
		uint32_t shared = stacks[first].depth;

		depths[first] = first ? MIN(depths[first - 1], stacks[first].shared) : 0;
		for (size_t next = first + 1; value < least && shared > depths[first]; next++) {
			shared = next < count ? MIN(shared, stacks[next].shared) : 0;
			value += next < count ? stacks[next].value : 0;
		}
		depths[first] = MAX(depths[first], shared);
	}
}

/* The outer frames that are heavy stay, and so does the leaf if `keeps_leaf`. */
static uint32_t fold(struct profile *profile, const struct sorted_stack *stack, uint32_t heavy,
		     bool keeps_leaf, uint32_t *frames)
{
	uint32_t marker = profile_add_marker(profile, PROFILE_COARSE);
	size_t depth = 0;

	if (heavy + keeps_leaf >= stack->depth)
		return stack->id;
	if (keeps_leaf && stack->frames[0] != marker)
		frames[depth++] = stack->frames[0];
	if (!heavy || stack->frames[stack->depth - heavy] != marker)
		frames[depth++] = marker;
	memcpy(frames + depth, stack->frames + stack->depth - heavy, heavy * sizeof(*frames));
	return profile_add_stack(profile, frames, depth + heavy);
}

int fold_stacks(struct profile *profile, struct sample *samples, size_t count, uint64_t least,
		uint64_t least_leaf)
{
	uint64_t *leaves = calloc(profile_frame_count(profile) + 1, sizeof(*leaves));
	uint32_t *depths = calloc(profile_stack_count(profile), sizeof(*depths));
	uint32_t *folded = calloc(profile_stack_count(profile), sizeof(*folded));
	struct sorted_stacks sorted = { 0 };
	ARRAY(uint32_t) frames = { 0 };
	int err = leaves && depths && folded ? 0 : -ENOMEM;

	err = err ?: sorted_stacks_make(&sorted, profile, samples, count);
	if (!err)
		find_heavy_depths(&sorted, least, depths);
	array_for_each(stack, &sorted.stacks)
		if (!err && stack->depth)
			leaves[stack->frames[0]] += stack->value;
	for (size_t i = 0; !err && i < sorted.stacks.count; i++) {
		const struct sorted_stack *stack = &sorted.stacks.items[i];

		err = array_reserve(&frames, stack->depth);
		if (!err && stack->depth)
			folded[stack->id] =
				fold(profile, stack, depths[i],
				     leaves[stack->frames[0]] >= least_leaf, frames.items);
	}
	for (size_t i = 0; !err && i < count; i++)
		samples[i].stack = folded[samples[i].stack];
	free(leaves);
	free(depths);
	free(folded);
	array_free(&frames);
	array_free(&sorted.stacks);
	return err;
}
