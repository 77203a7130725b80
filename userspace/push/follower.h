/* Walks one mode of a history in the order of writing, from a position, as the history grows. */
#pragma once

#include "push/position.h"
#include "store/segment_reader.h"

/* Set the first three in a zeroed one. */
struct follower {
	const char *dir;
	enum profile_mode mode;
	struct position *position;

	struct profile *interval; /* the one at the position, once it is loaded */
	uint64_t deleted_segments, damaged_segments; /* whose intervals were not all sent */

	/* Private. */
	struct segment_reader reader;
	uint64_t loaded; /* intervals of the open segment */
	bool is_damaged;
};

/* Loads `interval`, if there is one to send. Returns 0 or a logged error. Losses are logged too. */
int follower_load(struct follower *follower);

/* Frees `interval`, and moves the position past it. */
void follower_advance(struct follower *follower);

void follower_free(struct follower *follower);
