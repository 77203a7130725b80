/*
 * Intervals that are closed, on their way to being profiles. They wait here for their files and
 * names, in order and for a bounded time, while sampling goes on.
 */
#pragma once

#include "resolve/interval_profile.h"

enum interval_stage {
	INTERVAL_AWAITS_FILES,
	INTERVAL_AWAITS_DEBUG_FILES,
	INTERVAL_AWAITS_NAMES,
};

struct interval_queue {
	STAILQ_HEAD(, interval) intervals;
	const struct symbolizer *symbolizer;
	bool frame_pointers_only;

	/* Of the first interval. */
	enum interval_stage stage;
	uint64_t stage_start;
	ARRAY(struct module *) rechecked;

	enum {
		QUEUE_STEADY,
		QUEUE_PATIENT,
		QUEUE_HURRIED
	} pace;
};

void interval_queue_init(struct interval_queue *queue, const struct symbolizer *symbolizer,
			 bool frame_pointers_only);
void interval_queue_free(struct interval_queue *queue);

void interval_queue_push(struct interval_queue *queue, struct interval *interval);
bool interval_queue_is_empty(const struct interval_queue *queue);

/* The first interval if it is ready for interval_to_profile(), for the caller to free; else NULL.
 */
struct interval *interval_queue_pop(struct interval_queue *queue);

/* When interval_queue_pop() stops waiting. */
uint64_t interval_queue_deadline(const struct interval_queue *queue);
