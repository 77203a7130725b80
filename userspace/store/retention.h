/* Which segments a history lets go. No step of the wall clock makes fresh data look old. */
#pragma once

#include "store/segment.h"

struct retention {
	uint64_t age, size; /* nanoseconds and bytes; 0 for no bound */
	struct moment opened; /* when the writer started */
};

/* The present moment. Where the boot id can't be read, each call gives another boot. */
struct moment retention_now(void);

/* Leaves in the list the segments to delete. The newest is never among them. */
void retention_select(const struct retention *retention, const struct moment *now,
		      struct segment_list *list);
