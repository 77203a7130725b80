#include "screen/strip.h"

#include <criterion/criterion.h>

#include "base/clock.h"

#define START (1798200000 * SECOND)

/* Intervals of about a second at half a CPU, with a gap after the first third. */
static struct strip strip_of(size_t count, int columns)
{
	struct strip strip = { .columns = columns };
	uint64_t time = START;

	for (size_t i = 0; i < count; i++) {
		uint64_t length = SECOND + i * 7919 % 100 * MILLISECOND;

		cr_assert(!array_push(&strip.points, (struct load_point){ time, time + length,
									  length, length / 2 }));
		time += length + (i == count / 3 ? count * SECOND / 4 : 0);
	}
	strip_settle(&strip);
	return strip;
}

static size_t count_in(const struct strip *strip, struct period period)
{
	size_t count = 0;

	array_for_each(point, &strip->points)
		count += period_has(period, load_point_middle(point));
	return count;
}

Test(strip, moving_left_chooses_each_interval_once_at_any_zoom)
{
	for (size_t count = 1; count < 3000; count = count * 3 + 1) {
		for (int zooms = 0; zooms < 4; zooms++) {
			struct strip strip = strip_of(count, 74);
			struct strip_choice choice = { 0 };
			size_t seen = 0;

			for (int i = 0; i < zooms; i++)
				strip_zoom(&strip, &choice, true);
			choice.range = strip_latest(&strip, 1);
			for (uint64_t since = NEVER; choice.range.since < since;
			     strip_move(&strip, &choice, -1, false)) {
				cr_assert(choice.range.until <= since);
				seen += count_in(&strip, choice.range);
				since = choice.range.since;
			}
			cr_expect_eq(seen, count, "%zu of %zu after %d zooms", seen, count, zooms);
			array_free(&strip.points);
		}
	}
}

Test(strip, a_range_that_is_extended_and_taken_back_is_what_it_was)
{
	struct strip strip = strip_of(1000, 74);
	struct strip_choice choice = { 0 };
	struct period first;

	for (int i = 0; i < 20; i++)
		strip_move(&strip, &choice, -1, false);
	first = choice.range;
	for (int direction = -1; direction <= 1; direction += 2) {
		for (int i = 0; i < 10; i++)
			strip_move(&strip, &choice, direction, true);
		cr_expect(count_in(&strip, choice.range) > 10 * count_in(&strip, first));
		for (int i = 0; i < 10; i++)
			strip_move(&strip, &choice, -direction, true);
		cr_expect(choice.range.since == first.since && choice.range.until == first.until);
	}
	array_free(&strip.points);
}

Test(strip, one_interval_of_many_is_a_peak_but_the_scrap_at_a_runs_end_is_none)
{
	struct strip strip = strip_of(60000, 74);
	struct load_point *spike = &strip.points.items[41234], *scrap = &strip.points.items[7];
	struct strip_choice choice = { 0 };
	size_t peaks = 0;

	spike->time *= 4;
	scrap->recorded = MILLISECOND;
	for (int column = 0; column < strip.columns; column++) {
		struct strip_load load =
			strip_column(&strip, strip_window(&strip, &choice), column);

		cr_expect(load.mean < 0.51);
		peaks += load.peak > 1.99;
	}
	cr_expect_eq(peaks, 1);
	strip_choose_peak(&strip, &choice);
	cr_expect(count_in(&strip, choice.range) == 1 &&
		  period_has(choice.range, load_point_middle(spike)));
	array_free(&strip.points);
}

Test(strip, peaks_follow_each_other_from_the_highest_on)
{
	static const size_t order[] = { 500, 900, 100, 500 };
	struct strip strip = strip_of(1000, 74);
	struct strip_choice choice = { 0 };

	strip.points.items[100].time *= 5;
	strip.points.items[300].time *= 2;
	strip.points.items[500].time *= 6;
	strip.points.items[501].time *= 5;
	strip.points.items[900].time *= 5;
	for (size_t i = 0; i < sizeof(order) / sizeof(*order); i++) {
		strip_choose_peak(&strip, &choice);
		cr_expect_eq(choice.range.since, load_point_middle(&strip.points.items[order[i]]));
		cr_expect_eq(count_in(&strip, choice.range), 1U + (order[i] == 500));
	}
	array_free(&strip.points);
}
