/* Finds the periods in which one load differs from what is usual for it. docs/explain.md says how.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/array.h"

#define CHANGES_MIN_BEFORE 3 /* cells that tell what is usual */

/* The cells from `first` to before `end`. */
struct stretch {
	size_t first, end;
};

/* What all the loads of one analysis share. Sums run up to each cell, so there are `count` + 1. */
struct change_rules {
	size_t count; /* of cells */
	const double *seconds; /* the sums of their lengths */
	const double *clock; /* when each starts, in seconds */
	double unit; /* the seconds that one sample stands for */
	double least; /* a smaller change of load is of no interest */
	struct stretch asked; /* the range of the question */
};

struct change {
	struct stretch period, usual;
	double load; /* what the period has more than `usual`; may be negative */
	double clarity; /* that, in standard deviations of the noise of sampling */
	bool is_doubtful; /* it is no news by itself, but shows how large a usual burst gets */
};

struct changes {
	ARRAY(struct change) all;
};

static inline double stretch_mean(const struct change_rules *rules, const double *sums,
				  struct stretch stretch)
{
	return (sums[stretch.end] - sums[stretch.first]) /
	       (rules->seconds[stretch.end] - rules->seconds[stretch.first]);
}

/* Replaces what `changes` holds. `sums` are of the load's seconds. Returns 0 or -ENOMEM. */
int changes_find(struct changes *changes, const struct change_rules *rules, const double *sums);
