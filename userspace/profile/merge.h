/* Sums of profiles. */
#pragma once

#include "profile/filter.h"
#include "profile/profile.h"

/*
 * Adds the samples of `from` that `filter` keeps, and widens the time range of `into` to hold
 * both. Values of other tools are brought to a common unit. Returns 0, -EINVAL if the modes differ,
 * -EDOM if there is no such unit, -EOVERFLOW or -ENOMEM, and logs nothing.
 */
int profile_merge(struct profile *into, const struct profile *from, const struct filter *filter);

/* The same for an interval whose ids are those of `from`. */
int profile_merge_interval(struct profile *into, const struct profile *from,
			   const struct profile_interval *interval);

/* The same for an interval whose ids are those of `into` already. */
int profile_add_interval(struct profile *into, const struct profile_interval *interval);

/* A copy with only the frames that program_frames_select() keeps, or NULL if memory ran out. */
struct profile *profile_copy_program(const struct profile *from);
