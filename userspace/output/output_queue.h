/* A thread that takes intervals in order, and the bounded queue in front of it. */
#pragma once

#include "profile/profile.h"

struct output_queue;

struct output_consumer {
	const char *name; /* for warnings: "the output" */

	/* Runs in the thread, with all signals blocked. The profile is freed afterwards. */
	void (*consume)(void *context, const struct profile *profile, uint64_t intervals);
	void *context;
};

/* Returns 0 or a negative errno, and logs nothing. */
int output_queue_start(const struct output_consumer *consumer, struct output_queue **queue);

/*
 * Takes the profile, and never waits for the consumer. When the queue is full, intervals are merged
 * into its last, and past a bound on that, kept only as "[lost]". Each of the two warns once.
 * Returns 0 or -ENOMEM.
 */
int output_queue_add(struct output_queue *queue, struct profile *profile);

/* Waits until all is consumed, and frees the queue. Takes NULL. */
void output_queue_stop(struct output_queue *queue);
