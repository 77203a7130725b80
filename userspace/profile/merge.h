/* Sums of profiles. */
#pragma once

#include "profile/filter.h"
#include "profile/profile.h"

/*
 * Adds the samples of `from` that `filter` keeps, and widens the time range of `into` to hold
 * both. Returns 0, -EINVAL if the modes differ, -EOVERFLOW or -ENOMEM, and logs nothing.
 */
int profile_merge(struct profile *into, const struct profile *from, const struct filter *filter);
