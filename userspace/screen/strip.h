/* The load over time: its columns, the part that is in view, and the range that is chosen. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

/* As in a query of a history, it holds the intervals whose middle it holds. Zeroes for none. */
struct period {
	uint64_t since, until;
};

static inline bool period_has(struct period period, uint64_t time)
{
	return period.since <= time && time < period.until;
}

/* One interval. All are nanoseconds, and `time` is what its samples stand for. */
struct load_point {
	uint64_t start, end, recorded, time;
};

static inline uint64_t load_point_middle(const struct load_point *point)
{
	return point->start + (point->end - point->start) / 2;
}

struct strip {
	ARRAY(struct load_point) points;
	uint64_t usual; /* an interval's length */
	int columns; /* at least 1 */
	bool is_growing; /* so an interval gets one column at most, and the rest stays free */
};

struct strip_choice {
	struct period zoom, range;
	uint64_t anchor; /* the middle of the interval from which the range was extended */
};

struct strip_load {
	struct period period; /* from the first interval's middle to the last's; none in a gap */
	double mean, peak;
};

/* Call it when the points have changed. */
void strip_settle(struct strip *strip);

/* The time that is in view. */
struct period strip_window(const struct strip *strip, const struct strip_choice *choice);

struct strip_load strip_load_of(const struct strip *strip, struct period period);
struct strip_load strip_column(const struct strip *strip, struct period window, int column);

/* The last intervals, up to that many. */
struct period strip_latest(const struct strip *strip, size_t count);

/* Chooses the next column in a direction, -1 or 1, or moves the range's free end there. */
void strip_move(const struct strip *strip, struct strip_choice *choice, int direction,
		bool extends);

/* Chooses the highest interval in view, and those around it that stand out with it. From such a
 * peak, it goes on to the next that is at least half as far above the mean.
 */
void strip_choose_peak(const struct strip *strip, struct strip_choice *choice);

/* Shows less or more time around the range. */
void strip_zoom(const struct strip *strip, struct strip_choice *choice, bool closer);
