/*
 * Finds the glibc condition variable that a futex word belongs to. It is compiled both into BPF and
 * into user space, after unwind_read() has been defined as for unwind_step.h.
 */
#pragma once

#include "bpf/records.h"

#define CONDITION_SEARCH_WORDS 64

/*
 * A waiter sleeps on either of two words, 40 or 32 bytes into the object: the layout changed, and
 * distributions took the change back into old versions. But its frame has a record for
 * cancellation: its ticket, whose lowest bit chooses the word, then the object, then the mutex.
 * Returns how far the futex is into the object, or 0.
 */
static inline __attribute__((always_inline)) __u32
condition_find_offset(struct unwind_memory *memory, __u64 sp, __u64 futex)
{
	__u64 words = futex & ~7ULL, ticket = ~0ULL, object = 0, mutex;

	for (__u64 i = 0; i < CONDITION_SEARCH_WORDS && unwind_read(memory, sp + 8 * i, &mutex);
	     i++) {
		if (((words - object - 32) & ~8ULL) == 0 &&
		    (ticket & (~0ULL << 40 | 1)) == (futex >> 2 & 1) && mutex >= SNAPSHOT_PAGE_SIZE)
			return futex - object;
		ticket = object;
		object = mutex;
	}
	return 0;
}
