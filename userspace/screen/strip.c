#include "screen/strip.h"

#include <string.h>

#include "base/clock.h"
#include "base/macros.h"

#define ZOOM_FACTOR 4
#define FEWEST_IN_VIEW 8

static int compare_points(const void *left, const void *right)
{
	return COMPARE(load_point_middle(left), load_point_middle(right));
}

void strip_settle(struct strip *strip)
{
	array_sort(&strip->points, compare_points);
	strip->usual = 0;
	array_for_each(point, &strip->points)
		strip->usual += point->recorded / strip->points.count;
}

static size_t count_before(const struct strip *strip, uint64_t time)
{
	return array_count_while(point, &strip->points, load_point_middle(point) < time);
}

static struct period period_of(const struct strip *strip, size_t first, size_t last)
{
	return (struct period){ load_point_middle(&strip->points.items[first]),
				load_point_middle(&strip->points.items[last]) + 1 };
}

static struct period whole_of(const struct strip *strip)
{
	const struct load_point *points = strip->points.items;
	uint64_t until, length;

	if (!strip->points.count)
		return (struct period){ 0, 0 };
	until = points[strip->points.count - 1].end;
	length = MAX(until - points->start, strip->is_growing ? strip->usual * strip->columns : 0);
	return (struct period){ until - MIN(length, until), until };
}

struct period strip_window(const struct strip *strip, const struct strip_choice *choice)
{
	return choice->zoom.until ? choice->zoom : whole_of(strip);
}

/* What is left of an interval when a run ends has too few samples for a peak. */
static double height_of(const struct strip *strip, size_t at)
{
	const struct load_point *point = &strip->points.items[at];

	return point->recorded > MIN(strip->usual / 4, SECOND) ?
		       (double)point->time / (double)point->recorded :
		       0;
}

struct strip_load strip_load_of(const struct strip *strip, struct period period)
{
	size_t first = count_before(strip, period.since), end = count_before(strip, period.until);
	struct strip_load load = { 0 };
	double time = 0, recorded = 0;

	if (first >= end)
		return load;
	for (size_t at = first; at < end; at++) {
		time += (double)strip->points.items[at].time;
		recorded += (double)strip->points.items[at].recorded;
		load.peak = MAX(load.peak, height_of(strip, at));
	}
	load.period = period_of(strip, first, end - 1);
	load.mean = recorded > 0 ? time / recorded : 0;
	load.peak = MAX(load.peak, load.mean);
	return load;
}

static uint64_t column_start(const struct strip *strip, struct period window, int column)
{
	return window.since + (unsigned __int128)(window.until - window.since) * column /
				      (unsigned int)strip->columns;
}

struct strip_load strip_column(const struct strip *strip, struct period window, int column)
{
	struct period period = { column_start(strip, window, column),
				 column_start(strip, window, column + 1) };
	uint64_t centre = period.since + (period.until - period.since) / 2;
	size_t next = count_before(strip, period.since);

	/* A column that holds no middle may lie within a longer interval. */
	if (next == count_before(strip, period.until)) {
		if (next && strip->points.items[next - 1].end > centre)
			period = period_of(strip, next - 1, next - 1);
		else if (next < strip->points.count && strip->points.items[next].start <= centre)
			period = period_of(strip, next, next);
	}
	return strip_load_of(strip, period);
}

struct period strip_latest(const struct strip *strip, size_t count)
{
	size_t all = strip->points.count;

	return all ? period_of(strip, all - MIN(all, count), all - 1) : (struct period){ 0, 0 };
}

static void centre_view(const struct strip *strip, struct strip_choice *choice, uint64_t centre,
			uint64_t length)
{
	struct period whole = whole_of(strip);

	choice->zoom = (struct period){ 0, 0 };
	if (length >= whole.until - whole.since)
		return;
	choice->zoom.until = MIN(MAX(centre + length / 2, whole.since + length), whole.until);
	choice->zoom.since = choice->zoom.until - length;
}

/* The intervals of the column that holds this one. The view follows if it lies outside. */
static struct period column_around(const struct strip *strip, struct strip_choice *choice,
				   size_t at)
{
	uint64_t time = load_point_middle(&strip->points.items[at]);
	struct period window = strip_window(strip, choice), column;
	int place = 0;

	if (!period_has(window, time)) {
		centre_view(strip, choice, time, window.until - window.since);
		window = strip_window(strip, choice);
	}
	while (place + 1 < strip->columns && column_start(strip, window, place + 1) <= time)
		place++;
	column = strip_column(strip, window, place).period;
	return period_has(column, time) ? column : period_of(strip, at, at);
}

void strip_move(const struct strip *strip, struct strip_choice *choice, int direction, bool extends)
{
	struct period *range = &choice->range, next;
	size_t first = count_before(strip, range->since), end = count_before(strip, range->until);
	bool moves_start = direction < 0;

	if (!strip->points.count)
		return;
	if (first >= end) {
		end = count_before(strip, strip_window(strip, choice).until);
		*range = column_around(strip, choice, MAX(end, 1) - 1);
		choice->anchor = range->since;
		return;
	}
	/* Going back towards the anchor takes a column off. */
	next = column_around(strip, &(struct strip_choice){ choice->zoom, *range, 0 },
			     moves_start ? end - 1 : first);
	if (extends && (moves_start ? next.since > choice->anchor : next.until <= choice->anchor)) {
		*range = strip_load_of(strip, moves_start ?
						      (struct period){ range->since, next.since } :
						      (struct period){ next.until, range->until })
				 .period;
		return;
	}
	if (moves_start ? !first : end == strip->points.count)
		return;
	next = column_around(strip, choice, moves_start ? first - 1 : end);
	if (extends)
		*range = (struct period){ MIN(range->since, next.since),
					  MAX(range->until, next.until) };
	else if (moves_start)
		*range =
			(struct period){ next.since, period_of(strip, first - 1, first - 1).until };
	else
		*range = (struct period){ period_of(strip, end, end).since, next.until };
	choice->anchor = extends ? choice->anchor : range->since;
}

/* That interval, and those next to it that are above the bar. */
static struct period peak_around(const struct strip *strip, size_t at, double bar)
{
	size_t first = at, last = at;

	while (first && height_of(strip, first - 1) > bar)
		first--;
	while (last + 1 < strip->points.count && height_of(strip, last + 1) > bar)
		last++;
	return period_of(strip, first, last);
}

void strip_choose_peak(const struct strip *strip, struct strip_choice *choice)
{
	struct strip_load all = strip_load_of(strip, strip_window(strip, choice));
	size_t start = count_before(strip, all.period.since), best = start;
	size_t end = count_before(strip, all.period.until);
	size_t chosen = count_before(strip, choice->range.since);
	size_t after = count_before(strip, choice->range.until);
	double bar = (all.mean + all.peak) / 2;
	bool is_at_peak =
		chosen >= start && chosen < MIN(after, end) && height_of(strip, chosen) > bar;

	if (start >= end)
		return;
	for (size_t at = start; at < end; at++)
		best = height_of(strip, at) >= height_of(strip, best) ? at : best;
	if (is_at_peak &&
	    !memcmp(&choice->range, (struct period[]){ peak_around(strip, chosen, bar) },
		    sizeof(choice->range))) {
		best = after < end ? after : start;
		while (height_of(strip, best) <= bar)
			best = best + 1 < end ? best + 1 : start;
	}
	choice->range = peak_around(strip, best, bar);
	choice->anchor = choice->range.since;
}

void strip_zoom(const struct strip *strip, struct strip_choice *choice, bool closer)
{
	struct period window = strip_window(strip, choice);
	struct period around = choice->range.until ? choice->range : window;
	uint64_t length = window.until - window.since;
	uint64_t least = FEWEST_IN_VIEW * strip->usual, centre = window.until;

	if (choice->range.until)
		least = MAX(least, around.until - around.since + 2 * strip->usual);
	if (choice->range.until || choice->zoom.until)
		centre = around.since + (around.until - around.since) / 2;
	if (closer)
		length = MAX(length / ZOOM_FACTOR, MIN(least, length));
	else
		length = MIN(length, NEVER / ZOOM_FACTOR - 1) * ZOOM_FACTOR + ZOOM_FACTOR;
	centre_view(strip, choice, centre, length);
}
