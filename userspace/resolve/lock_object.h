/* The `[lock NAME]` frame of a futex wait. */
#pragma once

#include "base/table.h"
#include "resolve/interval.h"
#include "resolve/symbolizer.h"

/* The objects of one interval. */
struct lock_objects {
	const struct symbolizer *symbolizer;
	struct table conditions; /* a waiter's trace, by its process and its condition variable */
};

/* Starts what it takes to name the object. */
void lock_object_prepare(const struct symbolizer *symbolizer, const struct trace *trace);

/* Returns 0 or -ENOMEM. Call lock_objects_free() in either case. */
int lock_objects_init(struct lock_objects *objects, const struct symbolizer *symbolizer,
		      const struct interval *interval);
void lock_objects_free(struct lock_objects *objects);

/* `frames` are the trace's own, leaf first: they tell what kind of object it is. */
uint32_t lock_objects_add_frame(const struct lock_objects *objects, struct profile *profile,
				const struct trace *trace, const uint32_t *frames, size_t depth);

/* The kind of lock that a trace waits for, if the names of its frames may not tell; else "". */
const char *lock_object_hidden_kind(const struct trace *trace);
