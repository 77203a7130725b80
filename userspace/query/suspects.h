/* The changes of all the loads of a range: of the whole, of each root, and of each of its
 * functions. */
#pragma once

#include "query/changes.h"
#include "query/tracks.h"

#define SUSPECT_ANY UINT32_MAX

/* One of those loads. */
struct scope {
	uint32_t root; /* or SUSPECT_ANY */
	uint32_t function; /* the string of its name, or SUSPECT_ANY */
	bool is_self; /* only where it is the leaf */
};

struct suspect {
	struct scope scope;
	struct change change;
};

/* Set the first two in a zeroed one. */
struct suspects {
	struct tracks *tracks; /* they get sorted by root */
	bool shows_all_frames;

	struct change_rules rules;
	double *total; /* the sums of the whole load */
	ARRAY(struct suspect) all;

	/* Private. */
	double *seconds, *clock;
	ARRAY(uint32_t) frames;
};

/* Keeps those that touch the range. Returns 0 or -ENOMEM. */
int suspects_find(struct suspects *suspects, uint64_t since, uint64_t until);

/* The frames of a track that count, leaf first, until the next call. NULL if memory runs out. */
const uint32_t *suspects_frames(struct suspects *suspects, const struct track *track,
				size_t *depth);

void suspects_free(struct suspects *suspects);
