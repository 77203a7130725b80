#include "output/output_queue.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "profile/merge.h"

#define QUEUE_LENGTH 8
#define MAX_BACKLOG 300000 /* samples with distinct stacks or labels, in the merged interval */

struct queued_profile {
	struct profile *profile;
	uint64_t intervals;
};

struct output_queue {
	struct output_consumer consumer;
	pthread_t thread;
	bool warned_of_merging, warned_of_loss;

	pthread_mutex_t lock; /* of what follows */
	pthread_cond_t changed;
	struct queued_profile items[QUEUE_LENGTH];
	size_t first, count;
	bool stopping;
};

static bool take(struct output_queue *queue, struct queued_profile *item)
{
	bool found;

	pthread_mutex_lock(&queue->lock);
	while (!queue->count && !queue->stopping)
		pthread_cond_wait(&queue->changed, &queue->lock);
	found = queue->count > 0;
	if (found) {
		*item = queue->items[queue->first];
		queue->first = (queue->first + 1) % QUEUE_LENGTH;
		queue->count--;
	}
	pthread_mutex_unlock(&queue->lock);
	return found;
}

static void *run(void *context)
{
	struct output_queue *queue = context;
	struct queued_profile item;

	while (take(queue, &item)) {
		queue->consumer.consume(queue->consumer.context, item.profile, item.intervals);
		profile_free(item.profile);
	}
	return NULL;
}

int output_queue_start(const struct output_consumer *consumer, struct output_queue **out)
{
	struct output_queue *queue = malloc(sizeof(*queue));
	sigset_t all, old;
	int err;

	if (!queue)
		return -ENOMEM;
	*queue = (struct output_queue){ .consumer = *consumer,
					.lock = PTHREAD_MUTEX_INITIALIZER,
					.changed = PTHREAD_COND_INITIALIZER };
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	err = -pthread_create(&queue->thread, NULL, run, queue);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (err)
		free(queue);
	else
		*out = queue;
	return err;
}

/* Keeps the totals by comm and the time range, and nothing that could grow without bound. */
static int merge_as_lost(struct profile *into, const struct profile *from)
{
	uint32_t frame = profile_add_marker(into, PROFILE_LOST);
	uint32_t stack = profile_add_stack(into, &frame, 1);
	uint64_t end = profile_info(from)->start + profile_info(from)->duration;
	struct profile_info info = *profile_info(into);
	size_t count;
	const struct sample *samples = profile_samples(from, &count);

	for (size_t i = 0; i < count; i++) {
		uint32_t comm = profile_labels(from, samples[i].labels)->of[LABEL_COMM];
		struct labels labels = { .of[LABEL_COMM] = profile_add_text(
						 into, profile_string(from, comm)) };
		struct sample lost = { .stack = stack,
				       .labels = profile_add_labels(into, &labels),
				       .value = samples[i].value,
				       .waits = samples[i].waits };

		profile_add_sample(into, &lost);
	}
	if (end > info.start + info.duration)
		info.duration = end - info.start;
	profile_set_info(into, &info);
	return profile_error(into);
}

static int merge_into_last(struct output_queue *queue, const struct profile *profile, bool *lost)
{
	struct queued_profile *last =
		&queue->items[(queue->first + queue->count - 1) % QUEUE_LENGTH];
	size_t backlog;

	profile_samples(last->profile, &backlog);
	last->intervals++;
	*lost = backlog >= MAX_BACKLOG;
	return *lost ? merge_as_lost(last->profile, profile) :
		       profile_merge(last->profile, profile, NULL);
}

/* It need not have stalled: intervals that waited for a file to be read come all at once. */
static void warn_once(const struct output_queue *queue, bool *warned, const char *consequence)
{
	if (!*warned)
		log_warning("%s has fallen behind, so %s until it catches up", queue->consumer.name,
			    consequence);
	*warned = true;
}

int output_queue_add(struct output_queue *queue, struct profile *profile)
{
	bool full, lost = false;
	int err = 0;

	pthread_mutex_lock(&queue->lock);
	full = queue->count == QUEUE_LENGTH;
	if (full)
		err = merge_into_last(queue, profile, &lost);
	else
		queue->items[(queue->first + queue->count++) % QUEUE_LENGTH] =
			(struct queued_profile){ profile, 1 };
	pthread_cond_signal(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
	if (!full)
		return 0;
	profile_free(profile);
	if (lost)
		warn_once(queue, &queue->warned_of_loss, "new samples count as " PROFILE_LOST);
	else
		warn_once(queue, &queue->warned_of_merging, "intervals are merged");
	return err;
}

void output_queue_stop(struct output_queue *queue)
{
	if (!queue)
		return;
	pthread_mutex_lock(&queue->lock);
	queue->stopping = true;
	pthread_cond_signal(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
	pthread_join(queue->thread, NULL);
	free(queue);
}
