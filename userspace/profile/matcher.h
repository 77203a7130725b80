/* Applies a filter to the samples of one profile, which may grow meanwhile. */
#pragma once

#include "profile/filter.h"
#include "profile/wait_kind.h"

/* Set the first two in a zeroed one. */
struct matcher {
	const struct filter *filter;
	const struct profile *profile;
	ARRAY(uint8_t) verdicts; /* by string, so that the expressions run once for each name */
	struct wait_judge waits;
	int error; /* -ENOMEM once a sample may have been refused for lack of memory */
};

/*
 * The ids are the profile's, but the sample, its labels and its stack need not have been added.
 * It takes from `labels` what the filter has no use for.
 */
bool matcher_keeps(struct matcher *matcher, struct labels *labels, const uint32_t *frames,
		   size_t depth, uint64_t value);

/* Its three steps, for a caller that has many samples with the same labels or the same stack. */
bool matcher_keeps_labels(struct matcher *matcher, const struct labels *labels, uint64_t value);
bool matcher_keeps_stack(struct matcher *matcher, const struct labels *labels,
			 const uint32_t *frames, size_t depth);
void matcher_take(struct matcher *matcher, struct labels *labels);

/* All that matcher_keeps_stack() goes by of the labels. */
static inline uint64_t matcher_stack_context(const struct labels *labels)
{
	return (uint64_t)labels->of[LABEL_WAIT] << 32 |
	       (labels->of[LABEL_PID] ? 0 : labels->of[LABEL_COMM]);
}

void matcher_free(struct matcher *matcher);
