#include "screen/source.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "format/pprof/pprof.h"
#include "format/read_error.h"
#include "profile/merge.h"
#include "store/day.h"
#include "store/store_query.h"

#define MOST_INTERVALS 600
#define MOST_PACKED (32 * MIB)

static struct load_point point_of(const struct profile_info *info, uint64_t value)
{
	return (struct load_point){ info->start, info->start + info->duration,
				    profile_recorded_time(info), value * profile_value_time(info) };
}

uint64_t source_count_marked(const struct profile *profile, const char *marker)
{
	size_t count;
	const struct sample *samples = profile_samples(profile, &count);
	uint64_t value = 0;

	for (size_t i = 0; i < count; i++) {
		struct wait_stack stack = { .profile = profile };

		stack.frames = profile_stack(profile, samples[i].stack, &stack.depth);
		if (stack.depth && !strcmp(wait_stack_name(stack, stack.depth - 1), marker))
			value += samples[i].value;
	}
	return value;
}

int source_add_profile(struct source *source, struct profile *profile)
{
	if (!array_push(&source->kept,
			(struct kept_interval){ .profile = profile,
						.point = point_of(profile_info(profile), 0) }))
		return 0;
	profile_free(profile);
	return read_error_log(-ENOMEM, NULL);
}

static void forget_oldest(struct source *source)
{
	struct kept_interval *oldest = source->kept.items;

	source->forgotten_until = oldest->point.end;
	source->packed_size -= oldest->packed.size;
	buffer_free(&oldest->packed);
	profile_free(oldest->profile);
	memmove(oldest, oldest + 1, --source->kept.count * sizeof(*oldest));
}

int source_add_interval(struct source *source, const void *data, size_t size)
{
	struct kept_interval *newest;
	struct profile *profile;
	int err =
		pprof_read(data, size, "the run", &profile) ?: source_add_profile(source, profile);

	if (err)
		return err;
	newest = &source->kept.items[source->kept.count - 1];
	buffer_append(&newest->packed, data, size);
	if (newest->packed.error)
		return read_error_log(-ENOMEM, NULL);
	source->packed_size += size;
	source->lost += source_count_marked(profile, PROFILE_LOST);
	if (source->kept.count > SOURCE_RECENT) {
		profile_free(newest[-SOURCE_RECENT].profile);
		newest[-SOURCE_RECENT].profile = NULL;
	}
	while (source->kept.count > MOST_INTERVALS ||
	       (source->packed_size > MOST_PACKED && source->kept.count > SOURCE_RECENT))
		forget_oldest(source);
	return 0;
}

/* Adds what the filter keeps of an interval to `sum`, which may be NULL, and notes its load. */
static int visit(struct kept_interval *kept, const struct filter *filter, struct profile *sum)
{
	struct profile *profile = kept->profile;
	int err =
		profile ? 0 : pprof_read(kept->packed.data, kept->packed.size, "the run", &profile);

	if (err)
		return err;
	if (sum) {
		err = profile_merge(sum, profile, filter);
	} else {
		struct matcher matcher = { .filter = filter, .profile = profile };
		size_t count, depth;
		const struct sample *samples = profile_samples(profile, &count);
		uint64_t value = 0;

		for (size_t i = 0; i < count; i++) {
			struct labels labels = *profile_labels(profile, samples[i].labels);
			const uint32_t *frames = profile_stack(profile, samples[i].stack, &depth);

			if (matcher_keeps(&matcher, &labels, frames, depth, samples[i].value))
				value += samples[i].value;
		}
		kept->point = point_of(profile_info(profile), value);
		kept->has_load = true;
		err = matcher.error;
		matcher_free(&matcher);
	}
	if (profile != kept->profile)
		profile_free(profile);
	return err ? read_error_log(err, "the samples") : 0;
}

static int take_load(void *strip, const struct profile_interval *interval)
{
	uint64_t value = 0;

	for (size_t i = 0; i < interval->count; i++)
		value += interval->samples[i].value;
	return array_push(&((struct strip *)strip)->points, point_of(&interval->info, value));
}

static int read_history_load(struct source *source, struct filter filter, struct strip *strip)
{
	struct store_query query = source->history;
	struct profile *ids = profile_new(query.mode);
	int err;

	filter.merges = (1U << LABEL_PUBLIC_COUNT) - 1;
	query.filter = &filter;
	query.detail = DETAIL_LOAD;
	source->notes = (struct store_notes){ 0 };
	err = ids ? store_scan(&query, ids, take_load, strip, &source->notes) :
		    read_error_log(-ENOMEM, NULL);
	profile_free(ids);
	return err;
}

int source_read_load(struct source *source, const struct filter *filter, bool is_new_filter,
		     uint64_t until, struct strip *strip)
{
	int err = 0;

	strip->points.count = 0;
	if (source->history.dir)
		err = read_history_load(source, *filter, strip);
	array_for_each(kept, &source->kept) {
		kept->has_load &= !is_new_filter;
		if (err || kept->point.start >= until)
			continue;
		err = kept->has_load ? 0 : visit(kept, filter, NULL);
		if (!err && array_push(&strip->points, kept->point))
			err = read_error_log(-ENOMEM, NULL);
	}
	strip_settle(strip);
	return err;
}

unsigned int source_merges(const struct source *source, struct period range)
{
	return source->history.dir && range.until - range.since > HOUR ? DAY_MERGES : 0;
}

static int sum_history(struct source *source, struct filter filter, struct period range,
		       struct profile **sum)
{
	struct store_query query = { source->history.dir,
				     source->history.mode,
				     range.since,
				     range.until,
				     &filter,
				     DETAIL_FUNCTIONS,
				     .is_sum = true,
				     .renamer = source->history.renamer };
	struct store_result result;
	int err;

	filter.merges = source_merges(source, range);
	err = store_query_run(&query, &result);
	if (!err)
		store_scan_tell_losses(&query, &result.notes);
	source->mixes_rates = result.mixes_rates;
	*sum = result.profile;
	result.profile = NULL;
	store_result_free(&result);
	return err;
}

int source_sum(struct source *source, const struct filter *filter, struct period range,
	       struct timed_samples *timed, struct profile **sum)
{
	int err = 0;

	if (source->history.dir)
		return sum_history(source, *filter, range, sum);
	*sum = profile_new(source->history.mode);
	if (!*sum)
		return read_error_log(-ENOMEM, NULL);
	if (timed)
		timed_samples_watch(timed, *sum, TIMED_PAIRS_LIVE);
	array_for_each(kept, &source->kept) {
		struct profile_info info = { source->history.mode, kept->point.start,
					     .duration = kept->point.end - kept->point.start };

		if (err || !period_has(range, load_point_middle(&kept->point)))
			continue;
		err = visit(kept, filter, *sum);
		info.period = profile_info(*sum)->period;
		if (!err && timed && timed_samples_end_interval(timed, &info))
			err = read_error_log(-ENOMEM, NULL);
	}
	return err;
}

void source_free(struct source *source)
{
	while (source->kept.count)
		forget_oldest(source);
	array_free(&source->kept);
}
