#include "resolve/interval_queue.h"

#include "base/clock.h"
#include "base/table.h"
#include "resolve/stack/deferred_unwind.h"

/* From an interval's end, and from asking for its names. The last interval waits for its jobs. */
#define FILE_PATIENCE (10 * SECOND)
#define NAME_PATIENCE (2 * SECOND)
#define LAST_PATIENCE (5 * MINUTE)

void batch_queue_init(struct batch_queue *queue, const struct namer *namer,
		      bool frame_pointers_only)
{
	*queue = (struct batch_queue){ .namer = namer, .frame_pointers_only = frame_pointers_only };
	STAILQ_INIT(&queue->batches);
}

static void end_reviews(struct batch_queue *queue)
{
	array_for_each(module, &queue->reviewed)
		module_drop(*module);
	array_free(&queue->reviewed);
}

static struct batch *take_first(struct batch_queue *queue)
{
	struct batch *batch = STAILQ_FIRST(&queue->batches);

	STAILQ_REMOVE_HEAD(&queue->batches, link);
	queue->stage = BATCH_AWAITS_FILES;
	return batch;
}

void batch_queue_free(struct batch_queue *queue)
{
	end_reviews(queue);
	while (!batch_queue_is_empty(queue))
		batch_free(take_first(queue));
}

void batch_queue_push(struct batch_queue *queue, struct batch *batch)
{
	STAILQ_INSERT_TAIL(&queue->batches, batch, link);
}

bool batch_queue_is_empty(const struct batch_queue *queue)
{
	return STAILQ_EMPTY(&queue->batches);
}

uint64_t batch_queue_deadline(const struct batch_queue *queue)
{
	const struct batch *batch = STAILQ_FIRST(&queue->batches);

	if (!batch || queue->pace == QUEUE_HURRIED)
		return batch ? 0 : NEVER;
	if (queue->pace == QUEUE_PATIENT)
		return batch->end + LAST_PATIENCE;
	/* A batch that is late already waits no longer than it lasted, or the queue would grow. */
	if (queue->stage == BATCH_AWAITS_NAMES)
		return MAX(batch->end + FILE_PATIENCE,
			   queue->stage_start +
				   MIN(NAME_PATIENCE, (batch->end - batch->start) / 2));
	return batch->end + FILE_PATIENCE;
}

/* Debug symbols may have been installed for a file since it was indexed. */
static void start_reviews(struct batch_queue *queue, const struct batch *batch)
{
	struct table seen = { 0 };

	array_for_each(entry, &batch->entries) {
		const struct module *previous = NULL;

		array_for_each(location, &entry->trace->frames) {
			struct module *module =
				location->backing ? location->backing->module : NULL;

			if (!module || module == previous || table_get(&seen, (uintptr_t)module))
				continue;
			previous = module;
			if (!table_put(&seen, (uintptr_t)module, module) &&
			    !array_push(&queue->reviewed, module))
				module_recheck_debug(module_hold(module));
		}
	}
	table_free(&seen);
}

static bool reviews_are_done(const struct batch_queue *queue)
{
	array_for_each(module, &queue->reviewed)
		if (module_is_busy(*module))
			return false;
	return true;
}

struct batch *batch_queue_pop(struct batch_queue *queue)
{
	struct batch *batch = STAILQ_FIRST(&queue->batches);
	uint64_t now = batch ? clock_monotonic() : 0;

	if (!batch)
		return NULL;
	if (queue->stage == BATCH_AWAITS_FILES &&
	    (batch_is_settled(batch) || now >= batch_queue_deadline(queue))) {
		array_for_each(entry, &batch->entries) {
			batch_lose_doubtful(batch, entry);
			finisher_give_up(entry->trace);
			trace_judge(entry->trace, queue->frame_pointers_only);
		}
		start_reviews(queue, batch);
		queue->stage = BATCH_AWAITS_REVIEWS;
	}
	if (queue->stage == BATCH_AWAITS_REVIEWS &&
	    (reviews_are_done(queue) || now >= batch_queue_deadline(queue))) {
		end_reviews(queue);
		batch_request_names(batch, queue->namer);
		queue->stage = BATCH_AWAITS_NAMES;
		queue->stage_start = now;
	}
	if (queue->stage == BATCH_AWAITS_NAMES &&
	    (batch_has_names(batch, queue->namer) || now >= batch_queue_deadline(queue)))
		return take_first(queue);
	return NULL;
}
