/* The distinct stacks of some samples, in the order of a walk through their call tree. */
#pragma once

#include "base/array.h"
#include "profile/profile.h"

struct sorted_stack {
	const uint32_t *frames; /* leaf first */
	uint32_t id, depth;
	uint32_t shared; /* how many frames from the root are those of the stack before */
	uint64_t value; /* of its samples */
};

struct sorted_stacks {
	ARRAY(struct sorted_stack) stacks;
};

/* Returns 0 or -ENOMEM. Free the array in any case. */
int sorted_stacks_make(struct sorted_stacks *sorted, const struct profile *profile,
		       const struct sample *samples, size_t count);
