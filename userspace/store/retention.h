/* Which segments a history makes coarser or lets go. No step of the wall clock makes fresh data
 * look old. */
#pragma once

#include "store/segment.h"

struct retention_bounds {
	uint64_t age, size; /* nanoseconds and bytes; 0 for no bound */
	bool age_spares_earlier, size_spares_earlier; /* it bounds only this writer's segments */
};

struct retention {
	struct retention_bounds bounds;
	struct moment opened; /* when the writer started */
	uint64_t first_sequence; /* of the writer's own segments; 0 while it has none */
};

/* The present moment. Where the boot id can't be read, each call gives another boot. */
struct moment retention_now(void);

/*
 * Sets the verdict of each segment. The newest is always kept. If one is to become coarser, judge
 * again afterwards: that may not be enough.
 */
void retention_judge(const struct retention *retention, const struct moment *now,
		     struct segment_list *list);
