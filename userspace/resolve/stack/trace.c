#include "resolve/stack/trace.h"

#include <errno.h>
#include <malloc.h>

struct trace *trace_new(struct sampled_process *sampled, const struct stack_record *record)
{
	size_t depth = record->kernel_depth + record->user_depth;
	struct trace *trace = malloc(sizeof(*trace));

	if (!trace)
		return NULL;
	*trace = (struct trace){
		.references = 1,
		.generation = record->generation,
		.sampled = sampled_process_hold(sampled),
		.labels = sample_labels_new(&record->task, sampled),
		.time = record->time,
		.frames = { .items = calloc(depth + !depth, sizeof(struct location)),
			    .capacity = depth },
		.kernel_depth = record->kernel_depth,
		.end = record->end,
		.flags = record->flags,
		.runtime_kind = record->runtime_kind,
		.runtime_fault = record->runtime_fault,
		.condition_offset = record->condition_offset,
		.futex = record->futex,
	};
	if (!trace->labels || !trace->frames.items) {
		trace_drop(trace);
		return NULL;
	}
	for (size_t i = 0; i < depth; i++)
		trace->frames.items[trace->frames.count++].frame = stack_record_frames(record)[i];
	return trace;
}

static void cut(struct trace *trace, size_t depth, enum stack_end end)
{
	while (trace->frames.count > depth)
		binding_drop(trace->frames.items[--trace->frames.count].binding);
	trace->end = end;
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
	cut(trace, 0, STACK_ABSENT);
	array_free(&trace->frames);
	runtime_stack_free(trace->runtime);
	array_free(&trace->stack_pointers);
	binding_drop(trace->futex_file);
	free(trace->labels);
	sampled_process_drop(trace->sampled);
	free(trace);
}

void trace_note_sent(struct trace *trace, uint64_t time)
{
	trace->time = time;
}

/* Whether BPF may have walked through a frame by the rows of the code that was there before. */
static bool is_walked_stale(const struct trace *trace, const struct backing *backing)
{
	return backing->replaced_sampled && trace->generation &&
	       trace->generation <= trace_process(trace)->retired_generation;
}

static bool bind_frames(struct trace *trace, struct binding_set *bindings, uint64_t time)
{
	struct process *process = trace_process(trace);
	bool has_jit_code = false;

	for (size_t depth = trace->kernel_depth; depth < trace->frames.count; depth++) {
		struct location *place = &trace->frames.items[depth];
		const struct mapping *mapping = binding_set_find_mapping(
			bindings, process, location_instruction(place), time);

		/* A walk that did not reach the root has left the stack where it left the code. */
		if (!mapping && depth > trace->kernel_depth && trace->end != STACK_COMPLETE)
			cut(trace, depth, STACK_NOT_CODE);
		if (!mapping)
			continue;
		place->binding = binding_get(bindings, mapping->backing, process);
		has_jit_code |= !mapping->backing->is_file;
		if (!place->binding)
			cut(trace, depth + 1, STACK_NO_SNAPSHOT);
		else if ((place != trace_last(trace) || trace->end != STACK_PENDING) &&
			 is_walked_stale(trace, mapping->backing))
			cut(trace, depth + 1, STACK_CODE_REPLACED);
	}
	return has_jit_code;
}

bool trace_bind(struct trace *trace, struct binding_set *bindings, uint64_t time)
{
	const struct process *process = trace_process(trace);
	bool has_jit_code = bind_frames(trace, bindings, time);
	const struct mapping *below =
		trace->flags & STACK_LOCK ? address_space_file_below(process->space, trace->futex) :
					    NULL;

	trace->spoiled |= process->is_silent;
	binding_set_open_program(bindings, process, time);
	if (below)
		trace->futex_file = binding_get(bindings, below->backing, process);
	return has_jit_code;
}

int trace_add_frame(struct trace *trace, struct binding_set *bindings, struct backing *backing,
		    uint64_t frame)
{
	struct location location = { binding_get(bindings, backing, trace_process(trace)), frame };

	if (location.binding && !array_push(&trace->frames, location))
		return 0;
	binding_drop(location.binding);
	return -ENOMEM;
}

void trace_mark_last_exact(struct trace *trace)
{
	trace->frames.items[trace->frames.count - 1].frame |= FRAME_EXACT;
}

void trace_set_condition_offset(struct trace *trace, uint8_t offset)
{
	trace->condition_offset = offset;
}

void trace_end_walk(struct trace *trace, enum stack_end end, bool is_spoiled)
{
	trace->end = end;
	trace->was_deferred = true;
	trace->spoiled |= is_spoiled;
}

enum stack_end trace_pass_run(struct trace *trace, struct unwind_state *state)
{
	struct runtime_stack *stack = trace->runtime;
	uint64_t sp = state->regs[UNWIND_REG_SP];
	size_t runs = 0;

	if (!runtime_stack_holds(stack, state->pc))
		return STACK_GOES_ON;
	trace->frames.items[trace->frames.count - 1].frame |= FRAME_RUN;
	if (stack->guessed_sp && stack->guessed_sp != (uint32_t)sp)
		return STACK_RUNTIME_FRAME;
	stack->guessed_sp = 0;
	for (size_t depth = trace->kernel_depth; depth < trace->frames.count; depth++)
		runs += (trace->frames.items[depth].frame & FRAME_RUN) != 0;
	for (size_t i = 0; i < stack->depth; i++) {
		uint32_t anchor = stack->frames[i].anchor;

		if (!(anchor & 1) || --runs)
			continue;
		state->regs[UNWIND_REG_FP] = sp + (uint32_t)(anchor - 1 - sp);
		state->known |= 1U << UNWIND_REG_FP;
		state->code = state->exact = 0;
		return STACK_GOES_ON;
	}
	return stack->end ?: STACK_RUNTIME_FRAME;
}

void trace_set_runtime(struct trace *trace, struct runtime_stack *stack, enum runtime_fault fault,
		       uint64_t lock)
{
	trace->runtime = stack;
	trace->runtime_fault = !stack && fault == RUNTIME_NO_FAULT ? RUNTIME_NO_ROOM : fault;
	trace->runtime_kind = stack ? stack->kind : trace->runtime_kind;
	trace->flags |= lock ? STACK_INTERPRETER_LOCK : 0;
	trace->futex = lock ?: trace->futex;
}

void trace_await_runtime(struct trace *trace, bool awaits)
{
	trace->awaits_runtime = awaits;
}

void trace_add_stack_pointer(struct trace *trace, uint64_t pointer)
{
	/* Without them, anchors are placed by the interpreter's loops alone. */
	if (array_push(&trace->stack_pointers, (uint32_t)pointer))
		array_free(&trace->stack_pointers);
}

bool trace_is_doubtful(const struct trace *trace)
{
	uint32_t doubtful = trace_process(trace)->doubtful_generation;

	return trace_user_depth(trace) && doubtful && trace->generation <= doubtful;
}

size_t trace_size(const struct trace *trace)
{
	return sizeof(*trace) + malloc_usable_size(trace->labels) +
	       malloc_usable_size(trace->runtime) +
	       trace->stack_pointers.capacity * sizeof(*trace->stack_pointers.items) +
	       trace->frames.capacity * sizeof(*trace->frames.items);
}

bool trace_is_settled(const struct trace *trace)
{
	if (trace->end == STACK_PENDING || trace->awaits_runtime ||
	    !binding_is_settled(trace->futex_file) ||
	    sampled_process_jit(trace->sampled) == JIT_BEING_CHECKED ||
	    trace_process(trace)->scan || trace_process(trace)->naming == NAMING_IN_PROGRESS)
		return false;
	array_for_each(location, &trace->frames)
		if (!binding_is_settled(location->binding))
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
	const struct backing *backing = location_backing(location);
	const struct module *module = binding_module(location->binding);

	if (!backing || !backing->is_file)
		return !backing;
	return !module ||
	       (module_state(module) != MODULE_INDEXED && module_state(module) != MODULE_NOT_ELF);
}

/* Of a runtime that keeps frame pointers, but not while it replaces one frame with others. */
static bool is_builtin(const struct location *location)
{
	const struct runtime *runtime =
		lacks_file(location) ? NULL : runtime_of_path(location_backing(location)->path);

	return runtime && runtime->interpreter &&
	       runtime->interpreter->frames == FRAMES_OF_THEIR_OWN &&
	       !unwind_rule_is_given(location_rule(location));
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
static enum stack_end doubt_of(const struct trace *trace, const struct location *location,
			       const struct runtime_interpreter *runs)
{
	const struct backing *backing = location_backing(location);

	/* They were found by the rows of code that came later. */
	if (backing && backing->misdated)
		return STACK_CODE_REPLACED;
	if (!backing || backing->is_file || (location->frame & FRAME_RUN))
		return STACK_GOES_ON;
	if (runs &&
	    (!trace->runtime || runtime_stack_holds(trace->runtime, location_address(location))))
		return STACK_RUNTIME_FRAME;
	return sampled_process_jit(trace->sampled) == JIT_SKIPS_CALLERS ? STACK_NO_ROWS :
									  STACK_GOES_ON;
}

static void cut_at_first_doubt(struct trace *trace, const struct runtime_interpreter *runs)
{
	for (size_t depth = trace->kernel_depth; depth < trace->frames.count; depth++) {
		enum stack_end doubt = doubt_of(trace, &trace->frames.items[depth], runs);

		if (!doubt)
			continue;
		if (runs && doubt == STACK_RUNTIME_FRAME) {
			trace->frames.items[depth].frame |= FRAME_RUN;
			trace->runtime_kind = runs->kind;
		}
		cut(trace, depth + 1, doubt);
		trace->trimmed = true;
	}
}

void trace_trim(struct trace *trace, bool frame_pointers_only,
		const struct runtime_interpreter *runs)
{
	const struct location *last;

	cut_at_first_doubt(trace, runs);
	if (trace->trimmed || !went_astray(trace->end) || !trace_user_depth(trace))
		return;
	trace->trimmed = true;
	last = trace_last(trace);
	if (frame_pointers_only) {
		trace->end = location_rule(last)->kind == UNWIND_ROOT ? STACK_COMPLETE :
									STACK_FRAME_POINTERS_ONLY;
		return;
	}
	if (is_lone_guess(trace, last)) {
		cut(trace, trace->frames.count - 1, trace->end);
		last--;
	}
	if ((last->frame & FRAME_RUN) || is_builtin(last))
		trace->end = STACK_RUNTIME_FRAME;
	else if (lacks_file(last))
		trace->end = STACK_NO_FILE;
	else if (location_rule(last)->kind == UNWIND_NONE)
		trace->end = STACK_NO_ROWS;
}
