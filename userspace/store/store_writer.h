/* Appends intervals to a history, and deletes the segments of its mode that retention lets go. */
#pragma once

#include "store/retention.h"

struct store_writer;

struct store_writer_config {
	const char *dir; /* made if it is missing */
	enum profile_mode mode;
	struct retention_bounds retain;
};

/* The writer's mode of the history, as of the last interval. */
struct store_state {
	uint64_t start; /* of the oldest segment, in nanoseconds since 1970; 0 for none */
	uint64_t bytes;
	uint64_t deleted_by_age, deleted_by_size; /* segments, by this writer */
};

/* Errors are logged. -EBUSY: the history has a writer of this mode. */
int store_writer_open(const struct store_writer_config *config, struct store_writer **writer);

/*
 * Stores one interval, which may be empty, and waits for the disk. Its info needs `start` and
 * `duration`. Returns the bytes that it took, or a negative errno if it was not stored. Go on after
 * a failure: the history is unharmed. The first failure of a row, and the recovery, are logged.
 */
int64_t store_writer_append(struct store_writer *writer, const struct profile *interval);

struct store_state store_writer_state(const struct store_writer *writer);

/* Takes NULL. */
void store_writer_close(struct store_writer *writer);
