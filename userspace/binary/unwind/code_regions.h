/*
 * Branches and jumps are certain. Two kinds of edge are not: a call may never return, and the
 * targets of a jump through a table are not known. So the code after each call, and each piece of
 * code in the function that nothing else reaches, is explored on trial, as a region of its own.
 * A region that contradicts anything is taken back. One that does not is kept only on evidence.
 */
#pragma once

#include "binary/unwind/code_flow.h"

struct visit {
	uint64_t address;
	struct instruction instruction;
	struct frame_state state;
	uint32_t region;
	bool has_returned; /* a call whose next instruction is part of the function */
};

struct region {
	uint64_t seed, head; /* its first address, and the first after any padding */
	uint64_t callee; /* of the direct call that it follows, or 0 */
	struct frame_state state; /* at its seed */
	uint32_t parent;
	bool is_case, calls_well, calls_badly;
	bool loops; /* code after one of its calls jumps back into it */

	/* These count for the regions that follow from it too. */
	uint32_t rejoined; /* the earliest region that it runs into, in agreement */
	bool returns; /* it leaves the function in balance */
	bool is_aligned; /* for a callee that any compiler has to align the stack for */
	bool leads_astray; /* to a contradiction, or to calls on a misaligned stack */

	bool is_kept;
};

/* Control can pass from one region to another. */
struct edge {
	uint32_t from, to;
};

/* Decides which regions of the function in hand are kept. */
void code_regions_weigh(struct code_flow *flow);
