#include "profile/time_slices.h"

#include <errno.h>

#include "base/clock.h"

#define FEWEST_SLICES 8

void time_slices_add(struct time_slices *slices, uint32_t key, uint64_t value)
{
	while (!slices->error && slices->sums.count <= key)
		slices->error = array_push(&slices->sums, 0);
	if (!slices->error && value && !slices->sums.items[key])
		slices->error = array_push(&slices->keys, key);
	if (!slices->error)
		slices->sums.items[key] += value;
}

static struct time_slice take_sums(struct time_slices *slices, const struct time_slice *span)
{
	struct time_slice slice = *span;

	slice.pairs = (struct buffer){ 0 };
	slice.count = slices->keys.count;
	array_for_each(key, &slices->keys) {
		buffer_append_uleb(&slice.pairs, *key);
		buffer_append_uleb(&slice.pairs, slices->sums.items[*key]);
		slices->sums.items[*key] = 0;
	}
	slices->keys.count = 0;
	slices->count += slice.count;
	slices->error = slices->error ?: slice.pairs.error;
	return slice;
}

void time_slices_end(struct time_slices *slices, const struct time_slice *span)
{
	if (!slices->error)
		slices->error = array_push(&slices->all, take_sums(slices, span));
}

void time_slices_copy(struct time_slices *slices, const struct time_slices *from,
		      const uint32_t *keys)
{
	slices->error = slices->error ?: from->error;
	slices->cuts = from->cuts;
	slices->keeps_peaks = from->keeps_peaks;
	array_for_each(slice, &from->all) {
		time_slice_for_each(pair, slice)
			time_slices_add(slices, keys[pair.key], pair.value);
		time_slices_end(slices, slice);
	}
	time_slices_join(slices, from->step);
}

static uint64_t middle_of(const struct time_slice *slice)
{
	return slice->start + (slice->end - slice->start) / 2;
}

static int compare_slices(const void *left, const void *right)
{
	const struct time_slice *a = left, *b = right;

	return COMPARE(middle_of(a), middle_of(b)) ?: COMPARE(a->value, b->value);
}

static bool belong_together(const struct time_slices *slices, const struct time_slice *a,
			    const struct time_slice *b)
{
	if (!slices->step || middle_of(a) / slices->step != middle_of(b) / slices->step)
		return false;
	for (size_t i = 0; i < slices->cuts.count; i++)
		if (middle_of(a) < slices->cuts.times[i] && slices->cuts.times[i] <= middle_of(b))
			return false;
	return true;
}

static struct time_slice join_run(struct time_slices *slices, struct time_slice *run, size_t count)
{
	struct time_slice span = { .start = NEVER };

	if (count == 1)
		return *run;
	for (struct time_slice *slice = run; slice < run + count; slice++) {
		span.start = MIN(span.start, slice->start);
		span.end = MAX(span.end, slice->end);
		span.recorded += slice->recorded;
		span.value += slice->value;
		span.time += slice->time;
		time_slice_for_each(pair, slice)
			time_slices_add(slices, pair.key, pair.value);
		slices->count -= slice->count;
		buffer_free(&slice->pairs);
	}
	return take_sums(slices, &span);
}

/* What is left of an interval when a run ends has too few samples for a peak. */
static size_t find_peak(const struct time_slice *all, size_t first, size_t end)
{
	size_t peak = first;

	for (size_t i = first + 1; i < end; i++)
		if (all[i].time / (double)MAX(all[i].recorded, SECOND) >
		    all[peak].time / (double)MAX(all[peak].recorded, SECOND))
			peak = i;
	return peak;
}

void time_slices_join(struct time_slices *slices, uint64_t step)
{
	struct time_slice *all = slices->all.items;
	size_t count = 0;

	array_sort(&slices->all, compare_slices);
	slices->step = step;
	for (size_t first = 0, end, peak; first < slices->all.count; first = end) {
		for (end = first + 1;
		     end < slices->all.count && belong_together(slices, &all[end - 1], &all[end]);)
			end++;
		peak = slices->keeps_peaks ? find_peak(all, first, end) : end;
		if (peak > first)
			all[count++] = join_run(slices, &all[first], peak - first);
		if (peak < end)
			all[count++] = all[peak];
		if (peak + 1 < end)
			all[count++] = join_run(slices, &all[peak + 1], end - peak - 1);
	}
	slices->all.count = count;
}

uint64_t time_slices_next_step(const struct time_slices *slices, uint64_t step)
{
	static const uint64_t steps[] = { SECOND, 2 * SECOND, 10 * SECOND, 30 * SECOND,
					  MINUTE, 5 * MINUTE, 10 * MINUTE, 30 * MINUTE,
					  HOUR,	  2 * HOUR,   6 * HOUR,	   12 * HOUR };

	if (slices->error || slices->all.count <= FEWEST_SLICES + slices->cuts.count ||
	    step > 365 * DAY)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		if (steps[i] > step)
			return steps[i];
	return 2 * step;
}

void time_slices_free(struct time_slices *slices)
{
	array_for_each(slice, &slices->all)
		buffer_free(&slice->pairs);
	array_free(&slices->all);
	array_free(&slices->sums);
	array_free(&slices->keys);
}
