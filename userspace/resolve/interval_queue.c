#include "resolve/interval_queue.h"

#include "base/clock.h"
#include "base/table.h"

/* From an interval's end, and from asking for its names. The last interval waits for its jobs. */
#define FILE_PATIENCE (10 * SECOND)
#define NAME_PATIENCE (2 * SECOND)
#define LAST_PATIENCE (5 * MINUTE)

struct interval_queue {
	STAILQ_HEAD(, interval) intervals;
	const struct symbolizer *symbolizer;
	struct deferred_unwind *unwinder;
	bool frame_pointers_only;
	enum resolver_pace pace;

	/* Of the first interval. */
	enum {
		INTERVAL_AWAITS_FILES,
		INTERVAL_AWAITS_DEBUG_FILES,
		INTERVAL_AWAITS_NAMES,
	} stage;
	uint64_t stage_start;
	ARRAY(struct module *) rechecked;
};

struct interval_queue *interval_queue_new(const struct symbolizer *symbolizer,
					  struct deferred_unwind *unwinder,
					  bool frame_pointers_only)
{
	struct interval_queue *queue = malloc(sizeof(*queue));

	if (queue)
		*queue = (struct interval_queue){ .intervals =
							  STAILQ_HEAD_INITIALIZER(queue->intervals),
						  .symbolizer = symbolizer,
						  .unwinder = unwinder,
						  .frame_pointers_only = frame_pointers_only };
	return queue;
}

static void end_rechecks(struct interval_queue *queue)
{
	array_for_each(module, &queue->rechecked)
		module_drop(*module);
	array_free(&queue->rechecked);
}

static struct interval *take_first(struct interval_queue *queue)
{
	struct interval *interval = STAILQ_FIRST(&queue->intervals);

	STAILQ_REMOVE_HEAD(&queue->intervals, link);
	queue->stage = INTERVAL_AWAITS_FILES;
	return interval;
}

void interval_queue_free(struct interval_queue *queue)
{
	if (!queue)
		return;
	end_rechecks(queue);
	while (!STAILQ_EMPTY(&queue->intervals))
		interval_free(take_first(queue));
	free(queue);
}

void interval_queue_push(struct interval_queue *queue, struct interval *interval)
{
	STAILQ_INSERT_TAIL(&queue->intervals, interval, link);
}

void interval_queue_set_pace(struct interval_queue *queue, enum resolver_pace pace)
{
	queue->pace = pace;
}

uint64_t interval_queue_deadline(const struct interval_queue *queue)
{
	const struct interval *interval = STAILQ_FIRST(&queue->intervals);

	if (!interval || queue->pace == RESOLVER_HURRIED)
		return interval ? 0 : NEVER;
	if (queue->pace == RESOLVER_PATIENT)
		return interval->end + LAST_PATIENCE;
	/* An interval that is late already waits no longer than it lasted, or the queue would grow.
	 */
	if (queue->stage == INTERVAL_AWAITS_NAMES)
		return MAX(interval->end + FILE_PATIENCE,
			   queue->stage_start +
				   MIN(NAME_PATIENCE, (interval->end - interval->start) / 2));
	return interval->end + FILE_PATIENCE;
}

/* Debug symbols may have been installed for a file since it was indexed. */
static void start_rechecks(struct interval_queue *queue, const struct interval *interval)
{
	struct table seen = { 0 };

	array_for_each(entry, &interval->entries) {
		const struct module *previous = NULL;

		array_for_each(location, &entry->trace->frames) {
			struct module *module = binding_module(location->binding);

			if (!module || module == previous || table_get(&seen, (uintptr_t)module))
				continue;
			previous = module;
			if (!table_put(&seen, (uintptr_t)module, module) &&
			    !array_push(&queue->rechecked, module))
				module_recheck_debug(module_hold(module));
		}
	}
	table_free(&seen);
}

static bool rechecks_are_done(const struct interval_queue *queue)
{
	array_for_each(module, &queue->rechecked)
		if (module_is_busy(*module))
			return false;
	return true;
}

struct interval *interval_queue_pop(struct interval_queue *queue)
{
	struct interval *interval = STAILQ_FIRST(&queue->intervals);
	uint64_t now = interval ? clock_monotonic() : 0;

	if (!interval)
		return NULL;
	if (queue->stage == INTERVAL_AWAITS_FILES &&
	    (interval_is_settled(interval) || now >= interval_queue_deadline(queue))) {
		array_for_each(entry, &interval->entries) {
			interval_lose_doubtful(interval, entry);
			deferred_unwind_give_up(queue->unwinder, entry->trace);
			trace_trim(entry->trace, queue->frame_pointers_only);
		}
		start_rechecks(queue, interval);
		queue->stage = INTERVAL_AWAITS_DEBUG_FILES;
	}
	if (queue->stage == INTERVAL_AWAITS_DEBUG_FILES &&
	    (rechecks_are_done(queue) || now >= interval_queue_deadline(queue))) {
		end_rechecks(queue);
		interval_request_names(interval, queue->symbolizer);
		queue->stage = INTERVAL_AWAITS_NAMES;
		queue->stage_start = now;
	}
	if (queue->stage == INTERVAL_AWAITS_NAMES &&
	    (interval_has_names(interval, queue->symbolizer) ||
	     now >= interval_queue_deadline(queue)))
		return take_first(queue);
	return NULL;
}
