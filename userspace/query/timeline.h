/* The load of a history over time. A load is CPUs busy, or threads waiting. */
#pragma once

#include "query/roots.h"
#include "store/store_scan.h"

#define TIMELINE_BUSIEST 3

struct timeline_row {
	uint64_t start, end;
	uint64_t recorded; /* the length of the intervals whose middle it holds; 0 in a gap */
	uint64_t missing; /* how much of it lies in gaps */
	uint64_t time; /* that its samples stand for */
	double peak; /* the highest load of one interval */
	struct timeline_share {
		uint32_t root;
		uint64_t time; /* 0 past the last */
	} busiest[TIMELINE_BUSIEST];
};

static inline double timeline_load(const struct timeline_row *row, uint64_t time)
{
	return row->recorded ? (double)time / (double)row->recorded : 0;
}

struct timeline_interval {
	struct profile_info info;
	size_t first, count; /* of its shares */
};

/* Set `roots.by` in a zeroed one. */
struct timeline {
	struct roots roots;
	struct store_notes notes;
	struct profile *profile; /* has no samples, but their span and host */
	bool has_samples;

	ARRAY(struct timeline_interval) intervals; /* in order of time */
	ARRAY(struct timeline_share) shares;
	ARRAY(size_t) places; /* by root: its latest share, from 1 */

	uint64_t step;
	ARRAY(struct timeline_row) rows;
};

/* Errors are logged. */
int timeline_read(struct timeline *timeline, const struct store_query *query);

/* The shortest round step, of one interval at least, that gives at most so many rows. */
uint64_t timeline_choose_step(const struct timeline *timeline, size_t rows);

/*
 * Makes the rows, on round local times. A long gap is one row, and so is that between the last
 * interval and `until`, which may be 0. Returns 0 or -ENOMEM.
 */
int timeline_make_rows(struct timeline *timeline, uint64_t step, uint64_t until);

void timeline_free(struct timeline *timeline);
