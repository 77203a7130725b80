/* What is asked of one file of a history, whether a segment or a summary. */
#pragma once

#include "profile/matcher.h"

/* An interval belongs to the range that holds its middle, so ranges that touch share none. */
struct reading {
	uint64_t since, until; /* nanoseconds since 1970; 0 and NEVER for all */
	enum profile_detail detail;
	struct profile *profile; /* gets the ids, not the samples */
	struct matcher matcher; /* of that profile */

	/* Takes each interval, in the order of writing. Returns 0 or a negative errno. */
	int (*take)(void *context, const struct profile_interval *interval);
	void *context;
};

static inline uint64_t reading_middle(const struct profile_info *info)
{
	return info->start + info->duration / 2;
}

/* Where a segment stops being readable. */
struct damage {
	int error; /* 0 for none, -ENODATA if it is torn, or another that is damage */
	uint64_t good_size;
};
