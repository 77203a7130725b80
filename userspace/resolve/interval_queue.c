/*
 * Intervals that are closed, on their way to being profiles. They wait here for their files and
 * names, in order and for a bounded time, while sampling goes on.
 */
#include "base/clock.h"
#include "resolve/resolver_private.h"

/* From an interval's end, and from asking for its names. The last interval waits for its jobs. */
#define FILE_PATIENCE (10 * SECOND)
#define NAME_PATIENCE (2 * SECOND)
#define LAST_PATIENCE (5 * MINUTE)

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
	queue->taken_modes = 0;
	return interval;
}

void interval_queue_free(struct interval_queue *queue)
{
	end_rechecks(queue);
	while (!STAILQ_EMPTY(&queue->intervals))
		interval_free(take_first(queue));
}

int resolver_next_interval(struct resolver *resolver, uint64_t time)
{
	struct interval *closed = NULL;
	int err = aggregator_next_interval(&resolver->aggregator, time, &closed);

	if (closed)
		STAILQ_INSERT_TAIL(&resolver->queue.intervals, closed, link);
	return err;
}

void resolver_set_pace(struct resolver *resolver, enum resolver_pace pace)
{
	resolver->queue.pace = pace;
}

uint64_t resolver_deadline(const struct resolver *resolver)
{
	const struct interval_queue *queue = &resolver->queue;
	const struct interval *interval = STAILQ_FIRST(&queue->intervals);

	if (!interval || queue->pace == RESOLVER_HURRIED)
		return interval ? 0 : NEVER;
	if (queue->pace == RESOLVER_PATIENT)
		return interval->end + LAST_PATIENCE;
	/* One that is late already waits no longer than it lasted, or the queue would grow. */
	if (queue->stage == INTERVAL_AWAITS_NAMES)
		return MAX(interval->end + FILE_PATIENCE,
			   queue->stage_start +
				   MIN(NAME_PATIENCE, (interval->end - interval->start) / 2));
	return interval->end + FILE_PATIENCE;
}

static bool lacks_debug_file(const struct location *location, bool lines)
{
	uint64_t address;
	const struct index *index = location_index(location, &address);

	return index && !(lines ? index_find_lines(index, address, &(struct index_line){ 0 }, 1) :
				  index_find_function(index, address, &(struct index_symbol){ 0 }));
}

static void start_downloads(const struct interval *interval, bool lines)
{
	array_for_each(entry, &interval->entries)
		array_for_each(location, &entry->trace->frames)
			if (lacks_debug_file(location, lines))
				module_download_debug(binding_module(location->binding));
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

/* As trace_trim() takes it. */
static const struct runtime_interpreter *runs_of(const struct resolver *resolver,
						 const struct trace *trace)
{
	const struct runtime *runtime = symbolizer_find_walked(&resolver->symbolizer, trace);

	return runtime && runtime->interpreter->frames == FRAMES_IN_RUNS ? runtime->interpreter :
									   NULL;
}

/* The first interval if it is ready; else NULL. */
static struct interval *find_ready(struct resolver *resolver)
{
	struct interval_queue *queue = &resolver->queue;
	struct interval *interval = STAILQ_FIRST(&queue->intervals);
	uint64_t now = interval ? clock_monotonic() : 0;

	if (!interval)
		return NULL;
	if (queue->stage == INTERVAL_AWAITS_FILES &&
	    (interval_is_settled(interval) || now >= resolver_deadline(resolver))) {
		array_for_each(entry, &interval->entries) {
			interval_lose_doubtful(interval, entry);
			deferred_unwind_give_up(resolver->unwinder, entry->trace);
			trace_trim(entry->trace, resolver->config.frame_pointers_only,
				   runs_of(resolver, entry->trace));
		}
		if (resolver->config.debuginfod)
			start_downloads(interval, resolver->config.lines);
		start_rechecks(queue, interval);
		queue->stage = INTERVAL_AWAITS_DEBUG_FILES;
	}
	if (queue->stage == INTERVAL_AWAITS_DEBUG_FILES &&
	    (rechecks_are_done(queue) || now >= resolver_deadline(resolver))) {
		end_rechecks(queue);
		interval_request_names(interval, &resolver->symbolizer);
		queue->stage = INTERVAL_AWAITS_NAMES;
		queue->stage_start = now;
	}
	if (queue->stage == INTERVAL_AWAITS_NAMES &&
	    (interval_has_names(interval, &resolver->symbolizer) ||
	     now >= resolver_deadline(resolver)))
		queue->stage = INTERVAL_IS_READY;
	return queue->stage == INTERVAL_IS_READY ? interval : NULL;
}

int resolver_take_profile(struct resolver *resolver, struct profile **out)
{
	struct interval_queue *queue = &resolver->queue;
	struct interval *interval = find_ready(resolver);
	enum profile_mode mode = mode_set_first(resolver->config.modes & ~queue->taken_modes);
	int err;

	*out = NULL;
	if (!interval)
		return 0;
	err = interval_to_profile(interval, &resolver->symbolizer, &resolver->config, mode, out,
				  &queue->quality[mode]);
	queue->taken_modes |= 1U << mode;
	if (queue->taken_modes != resolver->config.modes)
		return err;
	pod_names_sweep(&resolver->pods, interval->start);
	kernel_symbols_forget_before(resolver->symbolizer.kernel, interval->end);
	demangler_trim(resolver->symbolizer.demangler);
	interpreter_set_sweep(resolver->symbolizer.interpreters, interval->start);
	interval_free(take_first(queue));
	binding_set_sweep(resolver->bindings);
	return err;
}
