/*
 * Batches that are closed, on their way to being profiles. They wait here for their files and
 * names, in order and for a bounded time, while sampling goes on.
 */
#pragma once

#include "resolve/interval_profile.h"

enum batch_stage {
	BATCH_AWAITS_FILES,
	BATCH_AWAITS_REVIEWS,
	BATCH_AWAITS_NAMES,
};

struct batch_queue {
	STAILQ_HEAD(, batch) batches;
	const struct namer *namer;
	bool frame_pointers_only;

	/* Of the first batch. */
	enum batch_stage stage;
	uint64_t stage_start;
	ARRAY(struct module *) reviewed;

	enum {
		QUEUE_STEADY,
		QUEUE_PATIENT,
		QUEUE_HURRIED
	} pace;
};

void batch_queue_init(struct batch_queue *queue, const struct namer *namer,
		      bool frame_pointers_only);
void batch_queue_free(struct batch_queue *queue);

void batch_queue_push(struct batch_queue *queue, struct batch *batch);
bool batch_queue_is_empty(const struct batch_queue *queue);

/* The first batch if it is ready for batch_to_profile(), for the caller to free; else NULL. */
struct batch *batch_queue_pop(struct batch_queue *queue);

/* When batch_queue_pop() stops waiting. */
uint64_t batch_queue_deadline(const struct batch_queue *queue);
