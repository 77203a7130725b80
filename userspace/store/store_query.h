/* Sums a range of a history, which may be written meanwhile. */
#pragma once

#include "base/array.h"
#include "profile/filter.h"
#include "profile/profile.h"

#define STORE_DEFAULT_DIR "/var/lib/cprof"

/* An interval belongs to the range that holds its middle, so ranges that touch share none. */
struct store_query {
	const char *dir;
	enum profile_mode mode;
	uint64_t since, until; /* nanoseconds since 1970; 0 and NEVER for all of it */
	const struct filter *filter; /* or NULL */
};

struct store_result {
	struct profile *profile; /* without samples if nothing matched */
	ARRAY(struct timeline_point) timeline; /* of what the filter kept, in order of time */
	bool has_earlier; /* the history has a segment that starts before the range */
};

/* Errors, and warnings about damaged segments, are logged. After an error the result is empty. */
int store_query_run(const struct store_query *query, struct store_result *result);

void store_result_free(struct store_result *result);

/* The time that a history holds in one mode. Gives -ENODATA for none; other errors are logged. */
int store_query_range(const char *dir, enum profile_mode mode, uint64_t *start, uint64_t *end);
