#include "query/timeline.h"

#include <errno.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "format/read_error.h"
#include "profile/merge.h"

#define MAX_GAP_ROWS 60

static int take_interval(void *context, const struct profile_interval *interval)
{
	struct timeline *timeline = context;
	struct timeline_interval own = { interval->info, timeline->shares.count, 0 };
	uint64_t unit = profile_value_time(&interval->info);
	int err = roots_catch_up(&timeline->roots, timeline->profile);

	while (!err && timeline->places.count < intern_count(&timeline->roots.names))
		err = array_push(&timeline->places, 0);
	for (size_t i = 0; !err && i < interval->count; i++) {
		uint32_t root = timeline->roots.ids.items[interval->samples[i].labels];
		size_t *place = &timeline->places.items[root];

		if (*place <= own.first) {
			err = array_push(&timeline->shares, (struct timeline_share){ root, 0 });
			*place = timeline->shares.count;
		}
		if (!err)
			timeline->shares.items[*place - 1].time +=
				unit * interval->samples[i].value;
	}
	own.count = timeline->shares.count - own.first;
	timeline->has_samples |= own.count > 0;
	return err					     ?:
		       array_push(&timeline->intervals, own) ?:
							       profile_add_interval(timeline->profile,
										    &(struct profile_interval){ .info = interval->info });
}

static int compare_intervals(const void *a, const void *b)
{
	const struct timeline_interval *left = a, *right = b;

	return COMPARE(reading_middle(&left->info), reading_middle(&right->info)) ?:
		       COMPARE(left->first, right->first);
}

int timeline_read(struct timeline *timeline, const struct store_query *query)
{
	int err;

	timeline->profile = profile_new(query->mode);
	if (!timeline->profile)
		return read_error_log(-ENOMEM, query->dir);
	err = store_scan(query, timeline->profile, take_interval, timeline, &timeline->notes);
	array_sort(&timeline->intervals, compare_intervals);
	return err;
}

static uint64_t step_start(const struct timeline *timeline, uint64_t time, uint64_t step)
{
	time_t first = (time_t)(profile_info(timeline->profile)->start / SECOND);
	struct tm local = { 0 };

	localtime_r(&first, &local);
	return time - MIN(time, (time + local.tm_gmtoff * SECOND) % step);
}

static uint64_t usual_length(const struct timeline *timeline)
{
	return profile_recorded_time(profile_info(timeline->profile)) / timeline->intervals.count;
}

uint64_t timeline_choose_step(const struct timeline *timeline, size_t rows)
{
	static const uint64_t steps[] = { SECOND,      2 * SECOND,  5 * SECOND,	 10 * SECOND,
					  15 * SECOND, 30 * SECOND, MINUTE,	 2 * MINUTE,
					  5 * MINUTE,  10 * MINUTE, 15 * MINUTE, 30 * MINUTE,
					  HOUR,	       2 * HOUR,    3 * HOUR,	 6 * HOUR,
					  12 * HOUR,   DAY };
	const struct timeline_interval *all = timeline->intervals.items;
	size_t count = timeline->intervals.count;
	uint64_t first = reading_middle(&all[0].info), last = reading_middle(&all[count - 1].info);
	uint64_t usual = usual_length(timeline), step = 0;

	for (size_t i = 0; step < 100 * 365 * DAY; i++) {
		step = i < ARRAY_SIZE(steps) ? steps[i] : step * 2;
		if (step >= usual - usual / 20 &&
		    (last - step_start(timeline, first, step)) / step < rows)
			break;
	}
	return step;
}

static void rank(const struct timeline *timeline, struct timeline_row *row,
		 struct timeline_share share)
{
	for (size_t i = 0; share.time && i < TIMELINE_BUSIEST; i++) {
		struct timeline_share other = row->busiest[i];

		if (share.time > other.time ||
		    (share.time == other.time &&
		     strcmp(roots_name(&timeline->roots, share.root),
			    roots_name(&timeline->roots, other.root)) < 0)) {
			row->busiest[i] = share;
			share = other;
		}
	}
}

/* `sums` is by root, and zero before and after. Returns the first interval of a later row. */
static size_t fill_row(const struct timeline *timeline, size_t first, struct timeline_row *row,
		       uint64_t *sums)
{
	const struct timeline_interval *all = timeline->intervals.items;
	size_t end = first;

	for (; end < timeline->intervals.count && reading_middle(&all[end].info) < row->end;
	     end++) {
		uint64_t recorded = profile_recorded_time(&all[end].info) ?: 1, time = 0;

		for (size_t i = all[end].first; i < all[end].first + all[end].count; i++) {
			time += timeline->shares.items[i].time;
			sums[timeline->shares.items[i].root] += timeline->shares.items[i].time;
		}
		row->recorded += recorded;
		row->time += time;
		/* What is left of an interval when a run ends has too few samples for a peak. */
		if (recorded >= MIN(usual_length(timeline) / 4, SECOND))
			row->peak = MAX(row->peak, (double)time / (double)recorded);
	}
	row->peak = MAX(row->peak, timeline_load(row, row->time));
	for (; first < end; first++) {
		for (size_t i = all[first].first; i < all[first].first + all[first].count; i++) {
			uint32_t root = timeline->shares.items[i].root;

			rank(timeline, row, (struct timeline_share){ root, sums[root] });
			sums[root] = 0;
		}
	}
	return end;
}

/* A restart leaves a hole of a moment, which is no gap. */
static void add_gap(struct timeline *timeline, size_t *row_at, uint64_t start,
		    const struct profile_info *next)
{
	if (next->start < start + MAX(SECOND, MIN(next->duration / 2, MINUTE)))
		return;
	for (; *row_at < timeline->rows.count; ++*row_at) {
		struct timeline_row *row = &timeline->rows.items[*row_at];

		if (row->end > start && row->start < next->start)
			row->missing += MIN(row->end, next->start) - MAX(row->start, start);
		if (row->end >= next->start)
			break;
	}
}

/* Drops the rows that lie within an interval that is longer than the step. */
static void mark_gaps(struct timeline *timeline)
{
	uint64_t covered = timeline->intervals.items[0].info.start;
	size_t row_at = 0, count = 0;

	array_for_each(interval, &timeline->intervals) {
		add_gap(timeline, &row_at, covered, &interval->info);
		covered = MAX(covered, interval->info.start + interval->info.duration);
	}
	array_for_each(row, &timeline->rows)
		if (row->recorded || row->missing)
			timeline->rows.items[count++] = *row;
	timeline->rows.count = count;
}

int timeline_make_rows(struct timeline *timeline, uint64_t step, uint64_t until)
{
	const struct timeline_interval *all = timeline->intervals.items;
	const struct profile_info *span = profile_info(timeline->profile);
	uint64_t *sums = calloc(timeline->places.count + 1, sizeof(*sums));
	uint64_t time = step_start(timeline, reading_middle(&all[0].info), step);
	int err = sums ? 0 : -ENOMEM;

	timeline->step = step;
	for (size_t at = 0; !err && at < timeline->intervals.count;) {
		uint64_t empty = (reading_middle(&all[at].info) - time) / step;
		bool is_long = empty > MAX_GAP_ROWS;

		for (uint64_t i = 0; !err && i < (is_long ? 1 : empty + 1); i++) {
			struct timeline_row row = { time, time + (is_long ? empty * step : step),
						    .time = 0 };

			if (i == empty)
				at = fill_row(timeline, at, &row, sums);
			err = array_push(&timeline->rows, row);
			time = row.end;
		}
	}
	free(sums);
	mark_gaps(timeline);
	time = span->start + span->duration;
	if (!err &&
	    until > time + MAX(2 * all[timeline->intervals.count - 1].info.duration, MINUTE))
		err = array_push(&timeline->rows,
				 (struct timeline_row){ time, until, .missing = until - time });
	return err;
}

void timeline_free(struct timeline *timeline)
{
	roots_free(&timeline->roots);
	profile_free(timeline->profile);
	array_free(&timeline->intervals);
	array_free(&timeline->shares);
	array_free(&timeline->places);
	array_free(&timeline->rows);
}
