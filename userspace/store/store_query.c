#include "store/store_query.h"

#include <errno.h>

#include "base/macros.h"
#include "format/read_error.h"
#include "profile/merge.h"

static int add_interval(void *context, const struct profile_interval *interval)
{
	struct store_result *result = context;
	uint64_t old_total = profile_total(result->profile);
	int err = profile_add_interval(result->profile, interval);
	struct timeline_point point = { interval->info.start, interval->info.duration,
					profile_total(result->profile) - old_total };

	result->time += (unsigned __int128)point.value * interval->info.period;
	result->mixes_rates |= !mode_specs[profile_info(result->profile)->mode].is_time &&
			       result->last_period && interval->info.period &&
			       llabs((int64_t)(result->last_period - interval->info.period)) >
				       (int64_t)(result->last_period / 100);
	result->last_period = interval->info.period;
	if (!err && result->timed)
		err = timed_samples_end_interval(result->timed, &interval->info);
	return err ?: array_push(&result->timeline, point);
}

/* Rounded once, so that it is the same however the samples were spread over the intervals. */
static void settle_period(struct store_result *result)
{
	struct profile_info info = *profile_info(result->profile);

	if (info.period && profile_total(result->profile))
		info.period = result->time / profile_total(result->profile);
	profile_set_info(result->profile, &info);
}

/* Whether a refused sample has left its frames behind depends on the file that held it. */
static int drop_unused_frames(struct store_result *result)
{
	struct profile *copy = profile_new(profile_info(result->profile)->mode);
	int err = copy ? profile_merge(copy, result->profile, NULL) : -ENOMEM;

	profile_free(result->profile);
	result->profile = copy;
	return err ? read_error_log(err, "the history") : 0;
}

static int compare_points(const void *a, const void *b)
{
	const struct timeline_point *left = a, *right = b;

	return COMPARE(left->start, right->start);
}

int store_query_run(const struct store_query *query, struct store_result *result)
{
	return store_query_run_timed(query, NULL, result);
}

int store_query_run_timed(const struct store_query *query, const struct time_cuts *cuts,
			  struct store_result *result)
{
	int err;

	*result = (struct store_result){ .profile = profile_new(query->mode),
					 .timed = cuts ? calloc(1, sizeof(*result->timed)) : NULL };
	if (!result->profile || (cuts && !result->timed)) {
		store_result_free(result);
		return read_error_log(-ENOMEM, query->dir);
	}
	if (cuts) {
		timed_samples_watch(result->timed, result->profile, TIMED_PAIRS_QUERY);
		result->timed->stacks.cuts = result->timed->loads.cuts = *cuts;
	}
	err = store_scan(query, result->profile, add_interval, result, &result->notes);
	settle_period(result);
	if (!err &&
	    (query->renamer || (query->detail < DETAIL_OFFSETS && filter_is_set(query->filter))))
		err = drop_unused_frames(result);
	array_sort(&result->timeline, compare_points);
	if (err)
		store_result_free(result);
	return err;
}

void store_result_free(struct store_result *result)
{
	profile_free(result->profile);
	result->profile = NULL;
	array_free(&result->timeline);
	if (result->timed)
		timed_samples_free(result->timed);
	free(result->timed);
	result->timed = NULL;
}
