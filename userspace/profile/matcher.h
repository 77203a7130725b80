/* Applies a filter to the samples of one profile, which may grow meanwhile. */
#pragma once

#include "base/array.h"
#include "profile/filter.h"
#include "profile/profile.h"

/* Set the first two in a zeroed one. */
struct matcher {
	const struct filter *filter;
	const struct profile *profile;
	ARRAY(uint8_t) verdicts; /* by string, so that the expression runs once for each name */
};

/* The sample's ids are the profile's, but it need not have been added. */
bool matcher_keeps(struct matcher *matcher, const struct sample *sample);

void matcher_free(struct matcher *matcher);
