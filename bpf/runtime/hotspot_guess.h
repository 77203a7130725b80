/*
 * Where Java's frames may begin, below native ones that BPF has no rows for, if no anchor tells.
 * User space keeps the frames only if its walk of the snapshot gets to the same stack pointer.
 */
#pragma once

#include "bpf/runtime/hotspot_thread.h"

#define HOTSPOT_SEARCHED_WORDS 128

RUNTIME_INLINE bool hotspot_calls_native(struct runtime_walk *walk, __u64 pc)
{
	__u64 target = hotspot_holds(walk, pc) ? hotspot_call_target(walk, pc) : 0;

	return target && !hotspot_holds(walk, target);
}

/* Java code calls some functions of the VM with no anchor. Those keep frame pointers. */
RUNTIME_GLOBAL int hotspot_offer_guess(struct runtime_walk *walk, __u64 fp)
{
	for (int links = 0; walk && links < HOTSPOT_MAX_LINKS && fp; links++) {
		__u64 pc = runtime_read_word(walk, fp + 8), outer = runtime_read_word(walk, fp);

		if (!hotspot_holds(walk, pc)) {
			fp = outer;
			continue;
		}
		if (!hotspot_calls_native(walk, pc))
			break;
		walk->record.guessed_sp = fp + 16;
		hotspot_offer(walk, pc, fp + 16, outer, HOTSPOT_CALLS_STUB);
		return true;
	}
	return false;
}

static long hotspot_try_word(__u32 index, struct runtime_loop *loop)
{
	struct runtime_walk *walk = loop->walk;
	const struct hotspot_offsets *at = &walk->table.java.at;
	__u64 place = walk->java.native_sp + 8ULL * index, word = hotspot_slot(walk, place), sp;

	if (hotspot_calls_native(walk, word)) {
		walk->record.guessed_sp = place + 8;
		hotspot_offer(walk, word, place + 8, walk->java.frame.fp, HOTSPOT_CALLS_STUB);
		return 1;
	}
	sp = hotspot_slot(walk, place + at->anchor_sp);
	if (sp - place >= HOTSPOT_REACH || sp % 16 ||
	    !hotspot_holds(walk, hotspot_slot(walk, place + at->anchor_pc)))
		return 0;
	walk->record.guessed_sp = sp;
	hotspot_offer_anchor(walk, place, place);
	return 1;
}

/*
 * Searches the stack for the return address of a call with no anchor, as of fmod. Or for the anchor
 * itself, which a thread moves there on its way from native code into Java.
 */
RUNTIME_GLOBAL int hotspot_offer_found(struct runtime_walk *walk, __u64 fp)
{
	struct runtime_loop loop = { walk };

	if (!walk)
		return false;
	walk->java.frame.fp = fp;
	RUNTIME_LOOP(HOTSPOT_SEARCHED_WORDS, hotspot_try_word, &loop);
	return walk->java.choice_count;
}
