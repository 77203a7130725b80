/*
 * Looks after a writer's mode of a history: keeps it within its bounds, and has the missing
 * summaries made. That work is done by a sandboxed child, one file at a time.
 */
#pragma once

#include "store/retention.h"

struct keeper;

/* As of the last call. */
struct store_state {
	uint64_t start; /* of the oldest segment, in nanoseconds since 1970; 0 for none */
	uint64_t bytes;
	uint64_t deleted_by_age, deleted_by_size, coarsened; /* segments, by this writer */
};

/* It keeps both pointers. NULL if memory runs out. */
struct keeper *keeper_new(const char *path, enum profile_mode mode,
			  const struct retention *retention);

/* Only measures the history. */
void keeper_look(struct keeper *keeper, int dir_fd);

/*
 * Call it after each interval, with the segment that is being written. It returns after `patience`
 * nanoseconds at the latest, and leaves the child running. It logs warnings.
 */
void keeper_work(struct keeper *keeper, int dir_fd, const struct segment *own, uint64_t patience);

/* Ends a child, and then does only what the size bound still asks. */
void keeper_finish(struct keeper *keeper, int dir_fd);

struct store_state keeper_state(const struct keeper *keeper);

/* Takes NULL. */
void keeper_free(struct keeper *keeper);
