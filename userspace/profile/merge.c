#include "profile/merge.h"

#include <errno.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/macros.h"
#include "profile/matcher.h"
#include "profile/program_frames.h"

struct merge {
	struct profile *into;
	const struct profile *from;
	struct matcher matcher;
	uint32_t *strings, *frames, *stacks; /* by id in `from`: the id in `into` plus one, or 0 */
	ARRAY(uint32_t) stack;
	bool only_program;
	uint64_t factor; /* from the unit of `from` to that of the sum */
};

static uint32_t copy_string(struct merge *merge, uint32_t id)
{
	if (!merge->strings[id]) {
		const char *text = profile_string(merge->from, id);

		merge->strings[id] = profile_add_text(merge->into, text) + 1;
	}
	return merge->strings[id] - 1;
}

static uint32_t copy_frame(struct merge *merge, uint32_t id)
{
	if (!merge->frames[id]) {
		struct frame frame = *profile_frame(merge->from, id);

		frame.name = copy_string(merge, frame.name);
		frame.source = copy_string(merge, frame.source);
		frame.path = copy_string(merge, frame.path);
		frame.build_id = copy_string(merge, frame.build_id);
		frame.note = copy_string(merge, frame.note);
		merge->frames[id] = profile_add_frame(merge->into, &frame) + 1;
	}
	return merge->frames[id] - 1;
}

static int copy_sample(struct merge *merge, struct sample sample)
{
	size_t depth;
	const uint32_t *frames = profile_stack(merge->from, sample.stack, &depth);
	struct labels labels = *profile_labels(merge->from, sample.labels);

	if (!matcher_keeps(&merge->matcher, &labels, frames, depth, sample.value))
		return merge->matcher.error;
	if (!merge->stacks[sample.stack]) {
		if (array_reserve(&merge->stack, depth))
			return -ENOMEM;
		for (size_t i = 0; i < depth; i++)
			merge->stack.items[i] = frames[i];
		if (merge->only_program)
			depth = program_frames_select(merge->from, merge->stack.items, depth);
		for (size_t i = 0; i < depth; i++)
			merge->stack.items[i] = copy_frame(merge, merge->stack.items[i]);
		merge->stacks[sample.stack] =
			profile_add_stack(merge->into, merge->stack.items, depth) + 1;
	}
	if (__builtin_mul_overflow(sample.value, merge->factor, &sample.value))
		return -EOVERFLOW;
	sample.stack = merge->stacks[sample.stack] - 1;
	for (enum label label = 0; label < LABEL_COUNT; label++)
		if (!label_specs[label].is_number)
			labels.of[label] = copy_string(merge, labels.of[label]);
	sample.labels = profile_add_labels(merge->into, &labels);
	profile_add_sample(merge->into, &sample);
	return profile_error(merge->into);
}

/* The mean, so that samples times period stays the sum of CPU time when rates differ. */
static uint64_t merged_period(uint64_t old, uint64_t old_total, uint64_t new, uint64_t new_total)
{
	if (!old_total)
		return new;
	if (!new_total)
		return old;
	if (!old || !new)
		return 0;
	return ((unsigned __int128)old * old_total + (unsigned __int128)new *new_total) /
	       (old_total + new_total);
}

static void merge_info(struct profile *into, const struct profile_info *from, uint64_t old_total)
{
	struct profile_info info = *profile_info(into);
	uint64_t added = profile_total(into) - old_total;

	if (info.start && from->start) {
		profile_info_widen(&info, from);
	} else if (!info.start) {
		info.start = from->start;
		info.duration = from->start ? from->duration : info.duration + from->duration;
		info.gaps = from->gaps;
	}
	info.period = merged_period(info.period, old_total, from->period, added);
	if (!old_total)
		info.unit = from->unit;
	info.unit.is_foreign |= from->unit.is_foreign;
	if (!old_total && from->host)
		info.host = from->host;
	else if (added && info.host != from->host)
		info.host = 0;
	profile_set_info(into, &info);
}

int profile_add_interval(struct profile *into, const struct profile_interval *interval)
{
	uint64_t old_total = profile_total(into);

	profile_add_samples(into, interval->samples, interval->count);
	merge_info(into, &interval->info, old_total);
	return profile_error(into);
}

/* Brings the sum, and `from`, which describes what is added, to one unit. */
static int align_units(struct merge *merge, struct profile_info *from)
{
	struct profile_info info = *profile_info(merge->into);
	uint64_t factor;

	if (info.period && from->period && (info.unit.is_foreign || from->unit.is_foreign) &&
	    (info.period != from->period || !unit_is_alike(&info.unit, &from->unit))) {
		uint64_t step =
			info.period % MICROSECOND || from->period % MICROSECOND ? 1 : MICROSECOND;

		factor = info.period / step;
		merge->factor = from->period / step;
		info.period = from->period = step;
		info.unit = unit_of_cpu_time(step);
	} else if (unit_is_alike(&info.unit, &from->unit)) {
		uint8_t decimals = MAX(info.unit.decimals, from->unit.decimals);

		factor = unit_scale(decimals - info.unit.decimals);
		merge->factor = unit_scale(decimals - from->unit.decimals);
		info.unit.decimals = decimals;
	} else {
		return -EDOM;
	}
	profile_rescale(merge->into, factor, 1);
	profile_set_info(merge->into, &info);
	return profile_error(merge->into);
}

/* `interval` is NULL for all that the profile has. */
static int merge_samples(struct merge *merge, const struct profile_interval *interval)
{
	struct profile_info info = interval ? interval->info : *profile_info(merge->from);
	bool adds = interval ? interval->count : profile_total(merge->from);
	int err = adds && profile_total(merge->into) ? align_units(merge, &info) : 0;
	uint64_t old_total = profile_total(merge->into);
	size_t count = interval ? interval->count : 0;
	const struct sample *samples =
		interval ? interval->samples : profile_samples(merge->from, &count);

	for (size_t i = 0; !err && i < count; i++)
		err = copy_sample(merge, samples[i]);
	if (err)
		return err;
	info.host = copy_string(merge, info.host);
	merge_info(merge->into, &info, old_total);
	return profile_error(merge->into);
}

static int merge_profile(struct profile *into, const struct profile *from,
			 const struct profile_interval *interval, const struct filter *filter,
			 bool only_program)
{
	struct merge merge = { .into = into,
			       .from = from,
			       .matcher = { .filter = filter, .profile = from },
			       .only_program = only_program,
			       .factor = 1 };
	int err = -ENOMEM;

	if (profile_info(into)->mode != profile_info(from)->mode)
		return -EINVAL;
	merge.strings = calloc(profile_string_count(from), sizeof(uint32_t));
	merge.frames = calloc((size_t)profile_frame_count(from) + 1, sizeof(uint32_t));
	merge.stacks = calloc(profile_stack_count(from), sizeof(uint32_t));
	if (merge.strings && merge.frames && merge.stacks)
		err = merge_samples(&merge, interval);
	free(merge.strings);
	free(merge.frames);
	free(merge.stacks);
	matcher_free(&merge.matcher);
	array_free(&merge.stack);
	return err;
}

int profile_merge(struct profile *into, const struct profile *from, const struct filter *filter)
{
	return merge_profile(into, from, NULL, filter, false);
}

int profile_merge_interval(struct profile *into, const struct profile *from,
			   const struct profile_interval *interval)
{
	return merge_profile(into, from, interval, NULL, false);
}

struct profile *profile_copy_program(const struct profile *from)
{
	struct profile *copy = profile_new(profile_info(from)->mode);

	if (copy && !merge_profile(copy, from, NULL, NULL, true))
		return copy;
	profile_free(copy);
	return NULL;
}
