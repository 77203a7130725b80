/*
 * Intervals that are closed, on their way to being profiles. They wait here for their files and
 * names, in order and for a bounded time, while sampling goes on.
 */
#pragma once

#include "resolve/interval_profile.h"
#include "resolve/resolver.h"
#include "resolve/stack/deferred_unwind.h"

struct interval_queue;

struct interval_queue *interval_queue_new(const struct symbolizer *symbolizer,
					  struct deferred_unwind *unwinder,
					  bool frame_pointers_only);
void interval_queue_free(struct interval_queue *queue);

void interval_queue_push(struct interval_queue *queue, struct interval *interval);
void interval_queue_set_pace(struct interval_queue *queue, enum resolver_pace pace);

/* The first one if it is ready for interval_to_profile(), for the caller to free; else NULL. */
struct interval *interval_queue_pop(struct interval_queue *queue);

/* When interval_queue_pop() stops waiting; NEVER if the queue is empty. */
uint64_t interval_queue_deadline(const struct interval_queue *queue);
