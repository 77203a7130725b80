/*
 * The anchors of a Java thread. HotSpot notes the innermost Java frame in one whenever the thread
 * calls the VM or a native method. So that frame can be found when the native ones can't be walked.
 */
#pragma once

#include "bpf/runtime/hotspot_choices.h"

/* glibc has the values of a thread's first keys at HOTSPOT_THREAD_KEYS from its pointer. */
#define HOTSPOT_KEYS 8
#define HOTSPOT_KEY_SIZE 16ULL

/* A thread's pointer lies just below the base of its stack. No stack is smaller than these bits. */
RUNTIME_INLINE __u64 *hotspot_known_thread(struct runtime_walk *walk, __u64 top)
{
	return runtime_memo(walk, hash_add(walk->seed, top >> 15));
}

/* Before 17 the threads are chained, and then they are in an array. */
RUNTIME_INLINE __u64 hotspot_next_thread(struct runtime_walk *walk, __u32 index)
{
	const struct hotspot_layout *layout = &walk->table.java;
	struct hotspot_walk *java = &walk->java;

	if (layout->at.next_thread)
		return runtime_read_word(walk, index ? java->low + layout->at.next_thread :
						       walk->root + layout->threads);
	if (!index) {
		__u64 list = runtime_read_word(walk, walk->root + layout->threads);

		java->wanted = (__u32)runtime_read_word(walk, list + layout->at.list_length);
		java->high = runtime_read_word(walk, list + layout->at.list_data);
	}
	return index < java->wanted ? runtime_read_word(walk, java->high + 8ULL * index) : 0;
}

/*
 * Tries the thread that was this one last time, which may have been freed. Then those that its keys
 * point to, of which one is the VM's. Then each in the list.
 */
static long hotspot_search_step(__u32 index, struct runtime_loop *loop)
{
	struct runtime_walk *walk = loop->walk;
	const struct hotspot_offsets *at = &walk->table.java.at;
	__u64 *known = hotspot_known_thread(walk, walk->thread_pointer), thread, base;
	__u64 sp = walk->java.frame.sp;
	bool is_own;

	if (!known)
		return 1;
	walk->searches--;
	if (index > HOTSPOT_KEYS)
		thread = hotspot_next_thread(walk, index - HOTSPOT_KEYS - 1);
	else if (index)
		thread = runtime_read_word(walk, walk->thread_pointer + HOTSPOT_THREAD_KEYS +
							 HOTSPOT_KEY_SIZE * (index - 1));
	else
		thread = walk->thread ?: *known;
	walk->java.low = thread;
	walk->thread = 0;
	if (!thread)
		return index > HOTSPOT_KEYS;
	base = runtime_read_word(walk, thread + at->stack_base);
	if (index && index <= HOTSPOT_KEYS &&
	    (base % SNAPSHOT_PAGE_SIZE || base - sp >= SNAPSHOT_STACK_REACH))
		return 0;
	is_own = base - sp <= runtime_read_word(walk, thread + at->stack_size);
	/* Each thread that the search passes is spared its own. */
	known = is_own ? known : hotspot_known_thread(walk, base - 1);
	if (known && index)
		*known = thread;
	if (is_own && runtime_read_word(walk, thread + at->anchor + at->anchor_sp) - sp < base - sp)
		walk->thread = thread;
	return is_own && (index || walk->thread);
}

/* Sets walk->thread if the stack at `sp` is that of a Java thread which has an anchor. */
RUNTIME_GLOBAL int hotspot_find_thread(struct runtime_walk *walk, __u64 sp)
{
	struct runtime_loop loop = { walk };

	if (!walk)
		return false;
	walk->java.frame.sp = sp;
	RUNTIME_LOOP(walk->searches, hotspot_search_step, &loop);
	return walk->thread != 0;
}

/* Offers the frame in an anchor. Returns false if it has none from `sp` outwards. */
RUNTIME_GLOBAL int hotspot_offer_anchor(struct runtime_walk *walk, __u64 anchor, __u64 sp)
{
	const struct hotspot_offsets *at;
	__u64 last_sp, pc;

	if (!walk || !anchor)
		return false;
	at = &walk->table.java.at;
	last_sp = runtime_read_word(walk, anchor + at->anchor_sp);
	if (last_sp - sp >= SNAPSHOT_STACK_REACH)
		return false;
	pc = runtime_read_word(walk, anchor + at->anchor_pc) ?: hotspot_slot(walk, last_sp - 8);
	hotspot_offer(walk, pc, last_sp, runtime_read_word(walk, anchor + at->anchor_fp),
		      HOTSPOT_CALLS_STUB);
	return true;
}

/* Offers the innermost Java frame from `sp` outwards, if an anchor has it. */
RUNTIME_INLINE bool hotspot_offer_next_run(struct runtime_walk *walk, __u64 sp)
{
	if (walk->java.has_run)
		return hotspot_offer_anchor(walk, walk->java.next_anchor, sp);
	return hotspot_find_thread(walk, sp) &&
	       hotspot_offer_anchor(walk, walk->thread + walk->table.java.at.anchor, sp);
}

/* A thread sleeps on a futex of its own, whichever monitor it waits for. */
RUNTIME_INLINE void hotspot_find_monitor(struct runtime_walk *walk, __u64 sp)
{
	__u64 monitor =
		hotspot_find_thread(walk, sp) ?
			runtime_read_word(walk, walk->thread + walk->table.java.at.monitor) :
			0;

	walk->waits_for_lock = monitor;
	walk->futex = monitor ?: walk->futex;
}
