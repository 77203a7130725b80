#include "resolve/interleave.h"

#include <string.h>

#include "resolve/interleave_own.h"

/* A larger step between two stack pointers leads to another stack. */
#define MAX_NATIVE_FRAME_SIZE (16 * MIB)

/* The first loop from a depth outwards, or the number of frames. */
static size_t next_loop(const struct interleaver *interleaver, size_t depth)
{
	while (depth < interleaver->roles.count && !interleaver->roles.items[depth].loop_of)
		depth++;
	return depth;
}

static size_t count_loops(const struct interleaver *interleaver)
{
	size_t count = 0;

	array_for_each(role, &interleaver->roles)
		count += role->loop_of != NULL;
	return count;
}

/* Each loop runs at least one function, so each gets a frame with no name. */
static int insert_missing(struct interleaver *interleaver, const struct trace *trace, size_t start,
			  enum runtime_fault fault, uint64_t value)
{
	int err = 0;

	for (size_t depth = next_loop(interleaver, start); !err && depth < interleaver->roles.count;
	     depth = next_loop(interleaver, depth + 1)) {
		interleaver->runtime = interleaver->roles.items[depth].loop_of;
		if (!(interleaver->symbolizer->runtimes >> interleaver->runtime->interpreter->kind &
		      1))
			continue;
		if (fault == RUNTIME_NO_FAULT)
			fault = interleaver->runtime->interpreter->frames == FRAMES_IN_LIST ?
					RUNTIME_NO_THREAD :
					RUNTIME_NEW_CODE;
		if (fault == RUNTIME_NOT_WALKED)
			fault = interpreter_set_explain(
				interleaver->symbolizer->interpreters, trace_process(trace),
				sampled_process_target(trace->sampled)->layout,
				location_backing(&trace->frames.items[depth]));
		err = interleaver_add_missing(interleaver, depth, fault, value);
	}
	return err;
}

/*
 * A compiler moves the loop's rare paths into a piece of their own, which has no name in a stripped
 * file. It starts with the loop's frame already made, as no function does.
 */
static bool is_piece_of(const struct location *piece, const struct location *loop)
{
	uint64_t address = 0, unused, start;
	const struct index *index = location_index(piece, &address);
	struct location first = *piece;
	struct index_symbol symbol;

	if (!index || index != location_index(loop, &unused) ||
	    index_find_function(index, address, &symbol) ||
	    !index_find_entry(index, address, &start))
		return false;
	first.frame = (location_instruction(piece) - (address - start)) | FRAME_EXACT;
	return !memcmp(location_rule(&first), location_rule(loop), sizeof(struct unwind_rule));
}

static void find_loop_pieces(struct interleaver *interleaver, const struct trace *trace)
{
	const struct location *outermost = NULL;

	for (size_t depth = trace->kernel_depth; depth < trace->frames.count; depth++)
		if (interleaver->roles.items[depth].loop_of)
			outermost = &trace->frames.items[depth];
	for (size_t depth = trace->kernel_depth; outermost && depth < trace->frames.count; depth++)
		if (is_piece_of(&trace->frames.items[depth], outermost))
			interleaver->roles.items[depth].loop_of = interleaver->runtime;
}

/*
 * Where functions have a loop to themselves, and no address in it, they are paired in order. Gives
 * the depth to begin at, or returns false if there are too few loops. One loop too many is the
 * innermost, which is about to take up its function or has just left it.
 */
static bool pair_by_count(struct interleaver *interleaver, const struct trace *trace, size_t *start)
{
	size_t loops, needed = 0;

	for (size_t i = 0; i < trace->runtime->depth; i++)
		needed += trace->runtime->frames[i].anchor == ANCHOR_UNKNOWN;
	if (!needed)
		return true;
	find_loop_pieces(interleaver, trace);
	loops = count_loops(interleaver);
	if (trace->end == STACK_COMPLETE && loops == needed + 1)
		*start = next_loop(interleaver, *start) + 1;
	return trace->end != STACK_COMPLETE || loops >= needed;
}

/* The native frame, from `start` outwards, that holds an anchor; or else the next loop. */
static size_t find_host(const struct interleaver *interleaver, const struct trace *trace,
			size_t start, uint32_t anchor)
{
	const uint32_t *pointers = trace->stack_pointers.items;
	size_t count = trace->runtime->code_size ?
			       0 :
			       MIN(trace->stack_pointers.count, trace_user_depth(trace));

	for (size_t i = start - trace->kernel_depth; anchor > ANCHOR_UNKNOWN && i + 1 < count;
	     i++) {
		uint32_t size = pointers[i + 1] - pointers[i];

		if (anchor - pointers[i] < size && size < MAX_NATIVE_FRAME_SIZE)
			return trace->kernel_depth + i;
	}
	return next_loop(interleaver, start);
}

static int insert_frames(struct interleaver *interleaver, const struct trace *trace, size_t start,
			 uint64_t value)
{
	const struct runtime_stack *stack = trace->runtime;
	size_t host = start;
	int err = 0;

	for (size_t first = 0, last = 0; !err && last < stack->depth; last++) {
		if (!(stack->frames[last].anchor & 1) && last + 1 < stack->depth)
			continue;
		host = find_host(interleaver, trace, start, stack->frames[last].anchor);
		start = MIN(host + 1, trace->frames.count);
		for (; !err && first <= last; first++)
			err = interleaver_add(interleaver, trace, host, &stack->frames[first],
					      value);
	}
	if (err || trace->runtime_fault != RUNTIME_TOO_DEEP)
		return err ? err :
			     insert_missing(interleaver, trace, start,
					    stack->code_size ? RUNTIME_NEW_CODE : RUNTIME_ELSEWHERE,
					    value);
	return interleaver_mark_too_deep(interleaver, trace, host);
}

/* The trace's runtime, if that has frames of their own and is read. */
static const struct runtime *find_replacer(const struct interleaver *interleaver,
					   const struct trace *trace)
{
	const struct runtime *runtime =
		trace->runtime_fault == RUNTIME_NOT_WALKED ?
			symbolizer_find_walked(interleaver->symbolizer, trace) :
			runtime_of_kind(trace->runtime_kind);

	return runtime && runtime->interpreter->frames == FRAMES_OF_THEIR_OWN ? runtime : NULL;
}

int interleave(struct interleaver *interleaver, const struct trace *trace, uint64_t value)
{
	const struct runtime_stack *stack = trace->runtime;
	size_t start = trace->kernel_depth;

	interleaver->insertions.count = 0;
	interleaver->fault = RUNTIME_NO_FAULT;
	array_for_each(role, &interleaver->roles)
		if (role->is_mapped ||
		    (role->loop_of && role->loop_of->interpreter->frames == FRAMES_OF_THEIR_OWN &&
		     sampled_process_has_names(trace->sampled)))
			return 0;
	interleaver->runtime = find_replacer(interleaver, trace);
	if (interleaver->runtime)
		return sampled_process_has_names(trace->sampled) ?
			       0 :
			       interleave_own(interleaver, trace, value);
	if (!stack || !stack->depth || stack->guessed_sp)
		return insert_missing(interleaver, trace, start, trace->runtime_fault, value);
	interleaver->runtime = runtime_of_kind(stack->kind);
	if (!pair_by_count(interleaver, trace, &start))
		return insert_missing(interleaver, trace, start, RUNTIME_UNPLACED, value);
	return insert_frames(interleaver, trace, start, value);
}
