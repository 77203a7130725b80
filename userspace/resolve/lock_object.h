/* The `[lock NAME]` frame of a futex wait. */
#pragma once

#include "resolve/namer.h"

/* Starts what it takes to name the object. */
void lock_object_prepare(const struct namer *namer, const struct trace *trace);

/* `frames` are the trace's own, leaf first: they tell what kind of object it is. */
uint32_t lock_object_add_frame(const struct namer *namer, struct profile *profile,
			       const struct trace *trace, const uint32_t *frames, size_t depth);
