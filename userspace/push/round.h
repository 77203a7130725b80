/* The requests that are in flight together, each of another series of one interval. */
#pragma once

#include "push/client.h"
#include "push/request.h"

struct parcel {
	const struct series *series;
	size_t place; /* of its series, counted from the one at the position */
	struct request request;
};

struct round {
	struct parcel parcels[CLIENT_MAX_POSTS];
	size_t count;
	uint64_t unpacked;
};

/* Moves the position past the series that are sent. Returns the one it is at, or NULL. */
const struct series *round_find_next(const struct series_list *list, struct position *position);

/*
 * Makes the request at the position, which is in `series`. Then it adds those of the next series
 * that take one request each, while they have less than `room` bytes together. Returns 0 or a
 * negative errno. Free it in any case.
 */
int round_make(struct round *round, const struct consignment *consignment,
	       const struct series *series, const struct position *position, uint64_t room);

/* Notes that the parcel is not to be sent again. */
void round_settle(const struct parcel *parcel, struct position *position);

void round_free(struct round *round);
