/* Sums a range of a history. */
#pragma once

#include "profile/timed_samples.h"
#include "store/store_scan.h"

/* One interval. With `is_sum` its value means nothing. */
struct timeline_point {
	uint64_t start, duration, value;
};

struct store_result {
	struct profile *profile; /* without samples if nothing matched */
	ARRAY(struct timeline_point) timeline; /* of what the filter kept, in order of time */
	struct timed_samples *timed; /* or NULL */
	struct store_notes notes;
	bool mixes_rates; /* so a sample stands for more time in some intervals than in others */
	uint64_t last_period; /* private */
	unsigned __int128 time; /* private */
};

/* Errors, and warnings about damaged files, are logged. After an error the result is empty. */
int store_query_run(const struct store_query *query, struct store_result *result);

/* Also keeps the times of the samples. The result goes on using the times of the cuts. */
int store_query_run_timed(const struct store_query *query, const struct time_cuts *cuts,
			  struct store_result *result);

void store_result_free(struct store_result *result);
