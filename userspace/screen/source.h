/*
 * Where the screen's samples come from: a history, which is read anew for each question, or
 * intervals in memory. Functions that return a number give 0 or a logged error.
 */
#pragma once

#include "profile/timed_samples.h"
#include "screen/strip.h"
#include "store/store_scan.h"

/* The intervals that a live screen shows while no range is chosen. */
#define SOURCE_RECENT 10

/* Set the mode in a zeroed one. For a history, set its folder and range too. */
struct source {
	struct store_query history;
	bool mixes_rates; /* in the last sum */
	struct store_notes notes; /* of the latest load */

	ARRAY(struct kept_interval {
		struct buffer packed; /* a pprof file */
		struct profile *profile; /* if it is recent, or is not packed */
		struct load_point point;
		bool has_load;
	})
	kept;
	size_t packed_size;
	uint64_t forgotten_until; /* or 0 */
	uint64_t lost; /* in all intervals so far, whatever the filter */
};

/* Keeps a pprof file of a live run, and forgets the oldest that are beyond the bounds. */
int source_add_interval(struct source *source, const void *data, size_t size);

/* Takes the sum of some files. */
int source_add_profile(struct source *source, struct profile *profile);

/* Replaces the strip's points by those of the intervals that start before `until`. */
int source_read_load(struct source *source, const struct filter *filter, bool is_new_filter,
		     uint64_t until, struct strip *strip);

/* The labels that the sum of a range must go without, to stay small. As a filter's `merges`. */
unsigned int source_merges(const struct source *source, struct period range);

/* `timed` may be NULL, and must be for a history. */
int source_sum(struct source *source, const struct filter *filter, struct period range,
	       struct timed_samples *timed, struct profile **sum);

/* The value of the samples whose outermost frame has this name, such as PROFILE_LOST. */
uint64_t source_count_marked(const struct profile *profile, const char *marker);

void source_free(struct source *source);
