#include "resolve/stack/trace.h"

#include <string.h>

struct trace *trace_new(struct sampled_process *sampled, const struct stack_record *record,
			const uint64_t *frames)
{
	size_t unit_size = strlen(sampled->labels.unit) + 1;
	size_t container_size = strlen(sampled->labels.container) + 1;
	size_t depth = record->kernel_depth + record->user_depth;
	struct trace *trace = calloc(1, sizeof(*trace) + unit_size + container_size);

	if (!trace)
		return NULL;
	trace->frames.items = calloc(depth + !depth, sizeof(*trace->frames.items));
	if (!trace->frames.items) {
		free(trace);
		return NULL;
	}
	trace->frames.capacity = depth;
	for (; trace->frames.count < depth; trace->frames.count++)
		trace->frames.items[trace->frames.count].frame = frames[trace->frames.count];
	trace->references = 1;
	trace->generation = record->generation;
	trace->sampled = sampled_process_hold(sampled);
	trace->time = record->time;
	trace->kernel_depth = record->kernel_depth;
	trace->end = record->end;
	trace->flags = record->flags;
	trace->futex = record->futex;
	trace->condition_offset = record->condition_offset;
	memcpy(trace->comm, record->task.comm, COMM_SIZE);
	memcpy(trace->unit, sampled->labels.unit, unit_size);
	trace->container =
		memcpy(trace->unit + unit_size, sampled->labels.container, container_size);
	return trace;
}

struct trace *trace_hold(struct trace *trace)
{
	trace->references++;
	return trace;
}

void trace_drop(struct trace *trace)
{
	if (!trace || --trace->references)
		return;
	array_for_each(location, &trace->frames)
		backing_drop(location->backing);
	array_free(&trace->frames);
	backing_drop(trace->futex_file.backing);
	sampled_process_drop(trace->sampled);
	free(trace);
}

struct location *trace_add_frame(struct trace *trace, const struct mapping *mapping, uint64_t frame)
{
	struct location location = { mapping ? mapping->backing : NULL, frame };

	if (array_push(&trace->frames, location))
		return NULL;
	backing_hold(location.backing);
	return &trace->frames.items[trace->frames.count - 1];
}

size_t trace_user_depth(const struct trace *trace)
{
	return trace->frames.count - trace->kernel_depth;
}

bool trace_is_doubtful(const struct trace *trace)
{
	uint32_t doubtful = trace->sampled->process->doubtful_generation;

	return trace_user_depth(trace) && doubtful && trace->generation <= doubtful;
}

size_t trace_size(const struct trace *trace)
{
	return sizeof(*trace) + trace->frames.capacity * sizeof(*trace->frames.items);
}

bool trace_is_settled(const struct trace *trace)
{
	if (trace->end == STACK_PENDING || !location_is_bound(&trace->futex_file) ||
	    trace->sampled->jit == JIT_BEING_CHECKED || trace->sampled->process->scan)
		return false;
	array_for_each(location, &trace->frames)
		if (!location_is_bound(location))
			return false;
	return true;
}

static bool went_astray(enum stack_end end)
{
	return end == STACK_NO_ROWS || end == STACK_UNSUPPORTED_RULE || end == STACK_UNREADABLE ||
	       end == STACK_NOT_CODE;
}

static bool lacks_file(const struct location *location)
{
	const struct backing *backing = location->backing;

	if (!backing || !backing->is_file)
		return !backing;
	return !backing->module || (module_state(backing->module) != MODULE_INDEXED &&
				    module_state(backing->module) != MODULE_NOT_ELF);
}

/*
 * Code without frame pointers keeps any value in that register. If one step by it was all, and the
 * walk got no further, it may have led to some old return address.
 */
static bool is_lone_guess(const struct trace *trace, const struct location *last)
{
	size_t depth = trace_user_depth(trace);

	return depth >= 2 && location_rule(last - 1)->kind == UNWIND_NONE &&
	       (depth == 2 || location_rule(last - 2)->kind != UNWIND_NONE);
}

/* Why a frame's callers can't be believed, or STACK_GOES_ON. */
static enum stack_end doubt_of(const struct trace *trace, const struct backing *backing)
{
	/* They were found by the rows of code that came later. */
	if (backing && backing->misdated)
		return STACK_CODE_REPLACED;
	if (backing && !backing->is_file && trace->sampled->jit == JIT_SKIPS_CALLERS)
		return STACK_NO_ROWS;
	return STACK_GOES_ON;
}

static void cut_at_first_doubt(struct trace *trace)
{
	for (size_t depth = trace->kernel_depth; depth < trace->frames.count; depth++) {
		enum stack_end doubt = doubt_of(trace, trace->frames.items[depth].backing);

		if (!doubt)
			continue;
		while (trace->frames.count > depth + 1)
			backing_drop(trace->frames.items[--trace->frames.count].backing);
		trace->end = doubt;
		trace->trimmed = true;
	}
}

void trace_trim(struct trace *trace, bool frame_pointers_only)
{
	struct location *last;

	cut_at_first_doubt(trace);
	if (trace->trimmed || !went_astray(trace->end) || !trace_user_depth(trace))
		return;
	trace->trimmed = true;
	last = &trace->frames.items[trace->frames.count - 1];
	if (frame_pointers_only) {
		trace->end = location_rule(last)->kind == UNWIND_ROOT ? STACK_COMPLETE :
									STACK_FRAME_POINTERS_ONLY;
		return;
	}
	if (is_lone_guess(trace, last)) {
		backing_drop(last->backing);
		trace->frames.count--;
		last--;
	}
	if (lacks_file(last))
		trace->end = STACK_NO_FILE;
	else if (location_rule(last)->kind == UNWIND_NONE)
		trace->end = STACK_NO_ROWS;
}
