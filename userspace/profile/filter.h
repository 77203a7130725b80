/* Which samples a query keeps. A zeroed filter keeps all, and so does NULL in place of one. */
#pragma once

#include <regex.h>

#include "profile/profile.h"

/* Text for a label of text, or else numbers, of which one must match. */
struct label_filter {
	const char *text;
	const uint32_t *numbers;
	size_t count;
	bool is_exact; /* else the text may be shortened in the ways that people type it */
};

enum filter_pattern {
	FILTER_GREP, /* a frame must match */
	FILTER_EXCLUDE, /* none may */
	FILTER_PATTERNS,
};

/* A sample must pass every part that is set. The filter does not own the numbers and strings. */
struct filter {
	struct label_filter by[LABEL_COUNT];
	unsigned int has_patterns; /* a bit for each */
	regex_t patterns[FILTER_PATTERNS];
	const char *pattern_texts[FILTER_PATTERNS];
	bool stalls; /* no wait for work */
	unsigned int merges; /* a bit for each label that kept samples lose, which saves memory */
	struct census *census; /* or NULL */
};

static inline const char *filter_pattern_option(enum filter_pattern which)
{
	return which == FILTER_GREP ? "grep" : "exclude";
}

/* Takes an extended regular expression, once. Returns 0, or a logged -EINVAL or -ENOMEM. */
int filter_set_pattern(struct filter *filter, enum filter_pattern which, const char *pattern);
void filter_free(struct filter *filter);

static inline bool filter_has_label(const struct filter *filter, enum label label)
{
	return filter->by[label].text || filter->by[label].count;
}

/* Whether it can refuse a sample. */
bool filter_is_set(const struct filter *filter);

/* Whether it has to see their stacks for that. */
static inline bool filter_reads_stacks(const struct filter *filter)
{
	return filter && (filter->has_patterns || filter->stalls);
}

bool filter_keeps_label(const struct filter *filter, const struct profile *profile,
			const struct labels *labels, enum label label);

/* Returns a bit for each pattern that matches, or -ENOMEM. */
int filter_match_frame(const struct filter *filter, const char *name);
