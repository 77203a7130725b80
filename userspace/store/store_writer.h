/* Appends intervals to a history, and has a keeper look after the files of its mode. */
#pragma once

#include "store/keeper.h"

struct store_writer;

struct store_writer_config {
	const char *dir; /* made if it is missing */
	enum profile_mode mode;
	struct retention_bounds retain;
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

/* Waits until the history fits its size, for a minute at most. Takes NULL. Returns the last state.
 */
struct store_state store_writer_close(struct store_writer *writer);
