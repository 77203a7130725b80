/* The places in HotSpot's compiled methods on x86-64 where the frame pointer is the caller's. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

static inline __attribute__((always_inline)) __u32 hotspot_edge_frame_size(__u64 code, bool exact)
{
	bool bangs_stack = (__u32)code == 0x00248489 && (code >> 55 & 1); /* before the push */
	bool polls_safepoint = (code & 0xffffff) == 0xa73b49; /* after the pop */

	return exact && (bangs_stack || polls_safepoint) ? 8 : 0;
}
