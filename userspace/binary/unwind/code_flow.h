/*
 * Derives the rules of one function from its machine code, by following every path from its start.
 * It settles only instructions on which all paths agree, and may settle none.
 */
#pragma once

#include "binary/unwind/code_map.h"
#include "binary/unwind/frame_state.h"

struct code_flow {
	struct code_map map;
	code_addresses starts; /* functions that are known and not yet analysed */
	code_addresses syscalls; /* instructions that load the number of a system call */
	size_t steps, most_steps; /* instructions decoded so far, and the limit */

	/* The function in hand. */
	uint64_t start;
	bool is_guess, must_restart;
	ARRAY(struct visit) visits;
	ARRAY(struct region) regions;
	ARRAY(struct edge) edges;
	ARRAY(uint32_t) pending;
};

/* Notes that a function starts at an address, unless it has rows already. */
void code_flow_add_start(struct code_flow *flow, uint64_t address);

/*
 * A start that was not noted is a guess: its code has to prove that it is a function. Returns the
 * end of the settled code that runs on from the start, which is the start itself if none. The
 * start may go back on the list, under callees that have to be analysed first.
 */
uint64_t code_flow_analyse(struct code_flow *flow, uint64_t start);

/* False for bytes that are no instruction, or are not free, and once the work allowed is done. */
bool code_flow_decode(struct code_flow *flow, uint64_t address, struct instruction *instruction);
bool code_flow_is_spent(const struct code_flow *flow);

/* The first address, from this one on, that is not free padding. */
uint64_t code_flow_skip_padding(struct code_flow *flow, uint64_t address);

/* All but the map. */
void code_flow_free(struct code_flow *flow);
