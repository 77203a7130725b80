/* When to listen to the kernel next. Records are left to pile up, which saves wake-ups. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pacing {
	uint64_t longest_pause;
	bool may_pause_ring, pauses_ring; /* new stacks wait for the end of a pause too */
	uint64_t pause_end;
	uint64_t next_pump; /* when there is something left to take in, or NEVER */
	uint64_t code_replaced_at;
};

/* What is to wake the event loop. */
struct wake_plan {
	bool on_ring, on_sideband;
	uint64_t deadline; /* or NEVER */
};

/* `period` is that of the timers, or 0. */
void pacing_init(struct pacing *pacing, uint64_t period, int cpus);

void pacing_note_replaced_code(struct pacing *pacing, uint64_t now);

/* Call it after side-band records, which filled the share `fill` of a buffer in `elapsed`. */
void pacing_pause(struct pacing *pacing, uint64_t now, double fill, uint64_t elapsed);

/*
 * Call it after a round that had snapshots, once any pause has begun. Only then do the next ones
 * wait: a lone short program gets its files opened before it ends and their mount goes.
 */
void pacing_note_new_code(struct pacing *pacing);

/* Says whether a round has left records for the next. Call it after any pause has begun. */
void pacing_end_round(struct pacing *pacing, uint64_t now, bool has_left_records);

struct wake_plan pacing_plan(const struct pacing *pacing, uint64_t now);
