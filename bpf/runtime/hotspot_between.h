/*
 * Which inlined method runs between two PcDescs. The JVM mostly has those only at safepoints, and
 * the next one may be of a method that is not running at all. So a place gets only those methods
 * that it must be in: those of a loop around it, or else those that both PcDescs share.
 */
#pragma once

#include "bpf/runtime/hotspot_choices.h"

/* A loop's poll for safepoints is within so many bytes of its start, or of its end. */
#define HOTSPOT_POLL_REACH 32
#define HOTSPOT_TAIL_REACH 80

#define HOTSPOT_MAX_INLINING 128

/* Notes a scope, and goes on to the one that it is inlined into. */
static long hotspot_climb(__u32 index, struct runtime_loop *loop)
{
	struct runtime_walk *walk = loop->walk;
	struct hotspot_walk *java = &walk->java;
	struct hotspot_chain *chain = &java->chains[java->high % 2];
	struct hotspot_link *link = &chain->links[index % HOTSPOT_CHAIN];

	java->fuel--;
	if (!java->wanted || !hotspot_load_scope(walk, java->wanted))
		return 1;
	chain->depth = index + 1;
	link->scope = java->wanted;
	java->wanted = (__u32)hotspot_next_number(walk);
	link->method = hotspot_next_number(walk);
	link->position = hotspot_next_number(walk);
	/* Where its locals, its expressions and its monitors are. */
	for (int i = 0; i < 3; i++)
		chain->has_values |= hotspot_next_number(walk) != 0;
	return 0;
}

/* Returns whether that scope is at no safepoint, as -XX:+DebugNonSafepoints makes them. */
RUNTIME_INLINE bool hotspot_read_chain(struct runtime_walk *walk, __u32 side, __u32 scope)
{
	struct hotspot_chain *chain = &walk->java.chains[side];
	struct runtime_loop loop = { walk };

	chain->depth = chain->has_values = 0;
	walk->java.high = side;
	walk->java.wanted = scope;
	RUNTIME_LOOP(HOTSPOT_MAX_INLINING, hotspot_climb, &loop);
	if (walk->java.wanted)
		chain->depth = 0;
	return chain->depth && !chain->has_values;
}

/* The innermost scope that both chains come to by the same calls. */
RUNTIME_GLOBAL int hotspot_find_shared_scope(struct runtime_walk *walk)
{
	__u32 scope = 0;

	for (__u32 up = 1; walk && up <= HOTSPOT_CHAIN; up++) {
		const struct hotspot_chain *chains = walk->java.chains;
		const struct hotspot_link *one =
			&chains[0].links[(chains[0].depth - up) % HOTSPOT_CHAIN];
		const struct hotspot_link *other =
			&chains[1].links[(chains[1].depth - up) % HOTSPOT_CHAIN];

		if (up > chains[0].depth || up > chains[1].depth || one->method != other->method)
			break;
		scope = other->scope;
		if (one->position != other->position)
			break;
	}
	return (int)scope;
}

/* Looks at the next place in the code for a jump back to between `low` and `high`. */
static long hotspot_scan(__u32 index, struct runtime_loop *loop)
{
	struct hotspot_walk *java = &loop->walk->java;
	__u64 at = (__u64)index * HOTSPOT_CODE_STEP;
	__s64 target;

	OPAQUE(at);
	if (at >= HOTSPOT_CODE_SIZE - 8 || at >= java->wanted)
		return 1;
	target = (__s64)at + hotspot_jump_size((const __u8 *)java->code + at);
	java->found = target <= (__s64)java->high && target >= (__s64)java->low;
	/* From a poll, the first jump back closes its loop. */
	return java->found || (target < 0 && java->wanted == HOTSPOT_TAIL_REACH);
}

/* Whether the first bytes that were read have such a jump. Targets count from their start. */
RUNTIME_INLINE bool hotspot_jumps_back(struct runtime_walk *walk, __u64 size, __u64 low, __u64 high)
{
	struct runtime_loop loop = { walk };

	walk->java.wanted = size;
	walk->java.low = low;
	walk->java.high = high;
	walk->java.found = false;
	RUNTIME_LOOP(HOTSPOT_CODE_SIZE / HOTSPOT_CODE_STEP, hotspot_scan, &loop);
	return walk->java.found;
}

/* The scope of the frame, whose code was read, by the PcDescs before it and after it. */
RUNTIME_GLOBAL int hotspot_find_scope(struct runtime_walk *walk, __u64 before, __u64 after)
{
	__u64 code, pc, head, tail;
	__u32 scope;

	if (!walk)
		return 0;
	code = hotspot_address(walk, walk->table.java.at.code, 0);
	pc = walk->java.frame.pc;
	head = code + (__u32)before;
	tail = code + (__u32)after;
	/* An interrupt waits for a slow instruction, so the time is that of the one before. */
	if (hotspot_read_chain(walk, 0, before >> 32))
		return (int)((pc == head ? before : after) >> 32);
	if (hotspot_read_chain(walk, 1, after >> 32))
		return (int)(after >> 32);
	scope = hotspot_find_shared_scope(walk);
	if (walk->java.chains[0].depth > 1 && hotspot_is_poll(runtime_read_word(walk, head)) &&
	    hotspot_jumps_back(walk, tail - pc, head - HOTSPOT_POLL_REACH - pc, head - pc))
		return (int)(before >> 32);
	if (walk->java.chains[1].depth <= 1 || scope == after >> 32)
		return (int)scope;
	hotspot_read_code(walk, tail);
	if (hotspot_is_poll(walk->java.code[0]) &&
	    hotspot_jumps_back(walk, HOTSPOT_TAIL_REACH, code - tail, pc - tail))
		return (int)(after >> 32);
	return (int)scope;
}
