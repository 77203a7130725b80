/* How far each mode of a history has been sent, and the file that remembers it. */
#pragma once

#include "base/buffer.h"
#include "store/segment.h"

struct position {
	struct segment segment; /* its name is "" before the first */
	uint64_t intervals; /* of the segment, that were sent */

	/* Within the next interval. */
	uint64_t stacks; /* that were sent */
	uint64_t parts; /* requests that held those of the last series among them */
	uint64_t done; /* a bit for each series from there on, set if it was sent out of turn */
	uint64_t splits; /* the series_set under which those three were counted */

	bool complete; /* the segment had ended, and all of it was sent */
};

static inline bool position_is_within_interval(const struct position *position)
{
	return position->stacks || position->done;
}

struct positions {
	struct position modes[PROFILE_MODE_COUNT];
};

/* Returns 0, or the number of the first line that is wrong. Empty text is the start. */
size_t positions_parse(struct positions *positions, const char *text, size_t size);

bool positions_equal(const struct positions *left, const struct positions *right);

void positions_format(const struct positions *positions, struct buffer *out);

/*
 * Locks the file against other senders, reads it, and checks that it can be written. Returns the
 * descriptor of the lock, or a logged error.
 */
int positions_open(struct positions *positions, const char *path);

/* Replaces the file whole. Returns 0 or a negative errno, and logs nothing. */
int positions_save(const struct positions *positions, const char *path);
