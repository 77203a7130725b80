/* Which samples a query keeps. A zeroed filter keeps all, and so does NULL in place of one. */
#pragma once

#include <regex.h>

#include "profile/profile.h"

/* Text for a label of text, or else numbers, of which one must match. */
struct label_filter {
	const char *text;
	const uint32_t *numbers;
	size_t count;
};

/* A sample must pass every part that is set. The filter does not own the numbers and strings. */
struct filter {
	struct label_filter by[LABEL_COUNT];
	bool greps;
	regex_t grep;
};

/*
 * Keeps only samples with a frame that matches an extended regular expression. Returns 0, or a
 * logged -EINVAL or -ENOMEM.
 */
int filter_set_grep(struct filter *filter, const char *pattern);
void filter_free(struct filter *filter);

bool filter_keeps_labels(const struct filter *filter, const struct profile *profile,
			 const struct labels *labels);

/* Whether a sample needs a frame that filter_matches_frame() takes. */
bool filter_greps(const struct filter *filter);

/* Returns 1, 0 or -ENOMEM. */
int filter_matches_frame(const struct filter *filter, const char *name);
