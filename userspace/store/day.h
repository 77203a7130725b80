/*
 * The segments of a past day, in UTC, have one more summary: their sum, without pids and threads.
 * It is named after the first of them, and is only ever a cache.
 */
#pragma once

#include "store/segment.h"
#include "store/summary.h"

#define DAY_MAX_SEGMENTS 96

struct day {
	const struct segment *first;
	size_t count; /* 0 if there is no such day */
	uint64_t start, end; /* the middle of each of its intervals lies between them */
	struct summary_origin origin;
};

/* The day that starts with this segment of the list, if its sum is worth keeping. */
struct day day_at(const struct segment_list *list, const struct segment *first);

/* Opens and checks its sum. Close the descriptor. */
int day_open(const struct day *day, int dir_fd, struct summary_file *file);

/* The labels that the sum lacks, as a filter's `merges` has them. */
#define DAY_MERGES (1U << LABEL_PID | 1U << LABEL_THREAD)

/* Whether a sum with this filter, which may be NULL, needs none of them. */
bool day_suits(const struct filter *filter, enum profile_mode mode);
