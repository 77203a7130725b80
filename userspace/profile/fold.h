/* Makes a profile smaller by putting [coarse] in place of the inner frames of rare stacks. */
#pragma once

#include "profile/profile.h"

/*
 * Changes the stacks of these samples to new ones of the profile. A frame stays if the values under
 * it reach `least`, and a leaf if its function's reach `least_leaf`. Returns 0 or -ENOMEM.
 */
int fold_stacks(struct profile *profile, struct sample *samples, size_t count, uint64_t least,
		uint64_t least_leaf);
