#include "format/page/samples.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "format/json.h"
#include "format/page/packing.h"
#include "format/page/stack_list.h"
#include "profile/fold.h"
#include "profile/merge.h"
#include "profile/timed_samples.h"

/* In bytes. The load may take half of what the stacks leave, and their times get the rest. */
#define ROOM 9800000
#define STACKS_ROOM 5000000
#define LEAST_ROOM 1000000 /* for times, beside stacks that stay whole */

#define MOST_FRAMES 1500000 /* that a browser sums without delay */
#define SLICE_WEIGHT (1ULL << 32)

struct pair {
	uint32_t key;
	uint64_t value;
};

static int compare_pairs(const void *a, const void *b)
{
	return COMPARE(((const struct pair *)a)->key, ((const struct pair *)b)->key);
}

/* Each is 4 times the keys that it skips, plus its value less 1. From 3 on, the rest follows. */
static void pack_pairs(struct buffer *out, const struct time_slice *slice)
{
	struct pair *pairs = calloc(slice->count + 1, sizeof(*pairs));
	size_t count = 0;

	if (!pairs) {
		out->error = -ENOMEM;
		return;
	}
	time_slice_for_each(pair, slice)
		pairs[count++] = (struct pair){ pair.key, pair.value };
	qsort(pairs, count, sizeof(*pairs), compare_pairs);
	pack_number(out, count);
	for (size_t i = 0; i < count; i++) {
		uint64_t skipped = pairs[i].key - (i ? pairs[i - 1].key + 1 : 0);

		pack_number(out, 4 * skipped + MIN(pairs[i].value - 1, 3));
		if (pairs[i].value > 3)
			pack_number(out, pairs[i].value - 4);
	}
	free(pairs);
}

/*
 * For each slice, the change from the one before in four numbers: its distance from that one, its
 * length and the part that was not recorded, in milliseconds, and the nanoseconds of a value of 1.
 */
static void pack_slices(struct buffer *out, const struct time_slices *slices)
{
	int64_t last[4] = { 0 }, last_end = 0;

	array_for_each(slice, &slices->all) {
		int64_t start = (int64_t)(slice->start / MILLISECOND);
		int64_t end = (int64_t)(slice->end / MILLISECOND);
		int64_t fields[] = { start - last_end, end - start,
				     (int64_t)(slice->end - slice->start - slice->recorded) /
					     (int64_t)MILLISECOND,
				     slice->value ? llround(slice->time / (double)slice->value) :
						    last[3] };

		for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
			pack_signed(out, (int64_t)((uint64_t)fields[i] - (uint64_t)last[i]));
		memcpy(last, fields, sizeof(last));
		last_end = end;
		pack_pairs(out, slice);
	}
}

/* Writes them with the shortest step from `*step` on that fits the room, and tells which it is. */
static int write_slices(struct buffer *out, const char *name, const struct time_slices *from,
			const uint32_t *keys, size_t room, uint64_t *step)
{
	struct time_slices slices = { 0 };
	size_t start;
	int err;

	time_slices_copy(&slices, from, keys);
	buffer_printf(out, ",\n\"%s\":{\"slices\":\"", name);
	start = out->size;
	for (uint64_t next = MAX(*step, slices.step);;) {
		time_slices_join(&slices, *step = next);
		next = time_slices_next_step(&slices, next);
		if (next && slices.count > room)
			continue;
		buffer_resize(out, start);
		pack_slices(out, &slices);
		if (!next || out->size - start <= room)
			break;
	}
	buffer_printf(out, "\",\"step\":%llu}", *step / MILLISECOND);
	err = slices.error;
	time_slices_free(&slices);
	return err;
}

/* Pairs of a time and the writer's distance from UTC from then on, in milliseconds. */
static void write_zones(struct buffer *out, const struct time_slices *slices)
{
	long last = LONG_MIN;

	json_open(out, "zones", '[');
	array_for_each(slice, &slices->all) {
		struct tm local = { 0 };

		localtime_r(&(time_t){ (time_t)(slice->start / SECOND) }, &local);
		if (local.tm_gmtoff != last)
			buffer_printf(out, "%s[%llu,%ld]", last == LONG_MIN ? "" : ",",
				      slice->start / MILLISECOND, 1000 * local.tm_gmtoff);
		last = local.tm_gmtoff;
	}
	json_close(out, ']');
}

static size_t room_left(const struct buffer *out)
{
	return ROOM - MIN(out->size, ROOM - LEAST_ROOM);
}

/* The key of a load is twice the place of its process, plus 1 if it is idle. */
static int write_times(struct buffer *out, const struct stack_list *list,
		       const struct timed_samples *timed)
{
	uint32_t *keys = calloc(intern_count(&timed->sources) + 1, sizeof(*keys));
	uint64_t step = 0;
	int err;

	if (!keys)
		return -ENOMEM;
	for (uint32_t key = 0, id; key < intern_count(&timed->sources); key++) {
		const char *source = intern_data(&timed->sources, key);

		if (intern_find(&list->processes, source + 1, strlen(source + 1), &id))
			keys[key] = 2 * list->process_places[id] + *source;
		else
			keys[key] = 2 * intern_count(&list->processes);
	}
	write_zones(out, &timed->loads);
	err = write_slices(out, "loads", &timed->loads, keys, room_left(out) / 2, &step);
	free(keys);
	return err   ?:
		       write_slices(out, "times", &timed->stacks, list->places, room_left(out),
				    &step);
}

/* Each slice has the same say in what is rare, so that a short spike keeps its frames. */
static int fold_rare(struct profile *profile, struct sample *folded,
		     const struct time_slices *slices, uint64_t one_in)
{
	size_t count;
	const struct sample *samples = profile_samples(profile, &count);
	uint64_t least = SLICE_WEIGHT / one_in * slices->all.count;
	int err;

	for (size_t i = 0; i < count; i++)
		folded[i] =
			(struct sample){ .stack = samples[i].stack, .labels = samples[i].labels };
	array_for_each(slice, &slices->all)
		time_slice_for_each(pair, slice)
			folded[pair.key].value += (uint64_t)((double)pair.value /
							     (double)slice->value * SLICE_WEIGHT);
	err = fold_stacks(profile, folded, count, least, least) ?: profile_error(profile);
	for (size_t i = 0; i < count; i++)
		folded[i].value = samples[i].value;
	return err;
}

static bool is_too_large(const struct stack_list *list, const struct buffer *out)
{
	return out->size > STACKS_ROOM || list->frame_count > MOST_FRAMES;
}

/* Writes the stacks again from `start` on, with ever more of them folded. */
static int write_folded(struct buffer *out, size_t start, struct stack_list *list,
			const struct time_slices *slices)
{
	const struct name_set names = { .spelling = list->names.spelling };
	struct profile *copy = profile_new(PROFILE_CPU);
	struct sample *folded;
	size_t count;
	int err;

	profile_samples(list->names.profiles[SIDE_AFTER], &count);
	folded = calloc(count + 1, sizeof(*folded));
	err = copy && folded ? profile_merge(copy, list->names.profiles[SIDE_AFTER], NULL) :
			       -ENOMEM;
	for (uint64_t one_in = 1 << 18; !err && one_in && is_too_large(list, out); one_in /= 4) {
		stack_list_free(list);
		*list = (struct stack_list){ .names = names };
		list->names.profiles[SIDE_AFTER] = copy;
		buffer_resize(out, start);
		err = fold_rare(copy, folded, slices, one_in) ?:
								stack_list_write(list, folded, out);
	}
	json_bool(out, "isFolded", true);
	free(folded);
	profile_free(copy);
	return err;
}

int page_samples_write(struct buffer *out, const struct profile *before,
		       const struct profile *after, const struct format_options *options)
{
	const struct timed_samples *timed = options->timed;
	struct stack_list list = { .names = { .profiles = { after, before },
					      .spelling = { ESCAPE_UTF8, false, options->by } } };
	size_t start = out->size;
	int err = stack_list_write(&list, NULL, out);

	/* Only a history can give the frames again. A wait's kind takes its whole stack to tell. */
	if (!err && timed && options->history && is_too_large(&list, out) &&
	    !mode_specs[profile_info(after)->mode].is_time)
		err = write_folded(out, start, &list, &timed->stacks);
	if (!err && timed && timed->loads.all.count > 1)
		err = write_times(out, &list, timed);
	stack_list_free(&list);
	return err;
}
