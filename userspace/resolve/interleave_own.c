#include "resolve/interleave_own.h"

/* A frame pointer leads to the one before and a return address, with which its frame ends. */
#define FRAME_RECORD_SIZE 16

static bool is_exact(const struct trace *trace, size_t depth)
{
	return trace->frames.items[depth].frame & FRAME_EXACT;
}

/* Whether the walk has got to that place in the stack only by a search. */
static bool is_guessed(const struct trace *trace, uint32_t address)
{
	return trace->runtime->guessed_sp && (int32_t)(address - trace->runtime->guessed_sp) > 0;
}

/*
 * The native frame, from `start` outwards, that an anchor stands for. Gives the number of frames if
 * it lies beyond them, and more than that if it is a frame that has ended and was found by mistake.
 */
static size_t find_own_frame(const struct interleaver *interleaver, const struct trace *trace,
			     size_t start, uint32_t anchor)
{
	const uint32_t *pointers = trace->stack_pointers.items;
	size_t count = MIN(trace->stack_pointers.count, trace_user_depth(trace));
	bool is_at_sp = anchor & ANCHOR_AT_SP;
	uint32_t wanted = anchor / 8 * 8 + (is_at_sp ? 0 : FRAME_RECORD_SIZE);
	const struct native_role *last = &interleaver->roles.items[trace->frames.count - 1];

	for (size_t i = start - trace->kernel_depth; i + !is_at_sp < count; i++)
		if (pointers[i + !is_at_sp] == wanted)
			return trace->kernel_depth + i;
	if (!count || trace->end == STACK_COMPLETE || (int32_t)(wanted - pointers[count - 1]) < 0 ||
	    is_guessed(trace, wanted))
		return SIZE_MAX;
	/* Nothing tells where the last native frame ends. */
	return trace->frames.count -
	       (!last->is_replaced &&
		(last->is_jit || last->loop_of ||
		 (last->is_stripped && !is_exact(trace, trace->frames.count - 1) &&
		  !unwind_rule_is_given(location_rule(trace_last(trace))))));
}

/* Why a native frame that has got no function lacks one, if it does. */
static enum runtime_fault find_gap(const struct interleaver *interleaver, const struct trace *trace,
				   size_t depth, bool is_bridged)
{
	const struct native_role *role = &interleaver->roles.items[depth];
	bool interprets = role->loop_of && !role->is_jit && !is_exact(trace, depth);

	if (role->is_replaced || (!role->is_jit && !interprets))
		return RUNTIME_NO_FAULT;
	/* BPF would have taken it for a frame of C. */
	if (interprets && unwind_rule_is_given(location_rule(&trace->frames.items[depth])))
		return RUNTIME_UNKNOWN_VERSION;
	if (trace->runtime_fault != RUNTIME_NO_FAULT && trace->runtime_fault != RUNTIME_NO_CODE)
		return trace->runtime_fault;
	/* What the walk has seen and left is another compiler's, or has not yet made its frame. */
	return trace->was_deferred && !(interprets && is_bridged) ? RUNTIME_NEW_CODE :
								    RUNTIME_NO_FAULT;
}

/*
 * Puts a frame with no name in the place of each function's that the walk has not told of. They are
 * bridged if frame pointers have led the walk past them.
 */
static int replace_missing(struct interleaver *interleaver, const struct trace *trace, size_t start,
			   size_t end, uint64_t value)
{
	size_t next = end - trace->kernel_depth;
	bool is_bridged = trace->runtime && end < trace->frames.count &&
			  next < trace->stack_pointers.count &&
			  !is_guessed(trace, trace->stack_pointers.items[next]);
	int err = 0;

	for (size_t depth = start; !err && depth < end; depth++) {
		enum runtime_fault fault = find_gap(interleaver, trace, depth, is_bridged);

		interleaver->roles.items[depth].is_replaced |= fault != RUNTIME_NO_FAULT;
		if (fault != RUNTIME_NO_FAULT && fault != RUNTIME_TOO_DEEP)
			err = interleaver_add_missing(interleaver, depth, fault, value);
	}
	return err;
}

/* If not, the native frame is of code that they have called, and that has made no frame. */
static bool is_their_own(const struct interleaver *interleaver, const struct trace *trace,
			 size_t depth, const struct runtime_place *outermost)
{
	const struct native_role *role = &interleaver->roles.items[depth];

	if (outermost->anchor & ANCHOR_AT_SP)
		return true;
	if (!is_exact(trace, depth))
		return role->is_jit || role->is_stripped || role->loop_of;
	return role->is_jit && !role->is_replaced && runtime_place_is_stub(outermost);
}

/*
 * BPF can't tell all code apart. A frame of C may hold the remains of a function that has returned,
 * or the number that marks a stub's.
 */
static bool is_mistaken(const struct interleaver *interleaver, const struct trace *trace,
			size_t depth, const struct runtime_place *place)
{
	bool is_beyond = depth == trace->frames.count;

	if (runtime_place_is_stub(place) && (trace->was_deferred || (place->anchor & ANCHOR_AT_SP)))
		return is_beyond || !interleaver->roles.items[depth].is_jit;
	return !is_beyond && unwind_rule_is_given(location_rule(&trace->frames.items[depth]));
}

int interleave_own(struct interleaver *interleaver, const struct trace *trace, uint64_t value)
{
	const struct runtime_stack *stack = trace->runtime;
	size_t start = trace->kernel_depth, count = trace->frames.count;
	int err = 0;

	for (size_t first = 0, last = 0; !err && stack && last < stack->depth; last++) {
		const struct runtime_place *outermost = &stack->frames[last];
		size_t host, place;

		if (!outermost->anchor)
			continue;
		host = find_own_frame(interleaver, trace, start, outermost->anchor);
		if (host == SIZE_MAX || is_mistaken(interleaver, trace, host, outermost)) {
			first = last + 1;
			continue;
		}
		err = replace_missing(interleaver, trace, start, host, value);
		start = place = host;
		if (host < count && is_their_own(interleaver, trace, host, outermost))
			interleaver->roles.items[host].is_replaced = true;
		else if (host < count)
			place++;
		err = err ?: replace_missing(interleaver, trace, host, place, value);
		for (; !err && first <= last; first++)
			err = interleaver_add(interleaver, trace, place, &stack->frames[first],
					      value);
	}
	if (trace->runtime_fault == RUNTIME_NO_CODE)
		interleaver->fault = RUNTIME_NO_CODE;
	if (!err && trace->runtime_fault == RUNTIME_TOO_DEEP)
		err = interleaver_mark_too_deep(interleaver, trace, MIN(start + 1, count));
	return err ?: replace_missing(interleaver, trace, start, count, value);
}
