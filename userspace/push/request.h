/*
 * A request holds one profile: of several, Pyroscope takes some and refuses others under one
 * status, and sending again would count the first twice.
 */
#pragma once

#include "push/labels.h"
#include "push/position.h"

/* An interval, ready to be sent. */
struct consignment {
	const struct protocol *protocol;
	const struct labelling *labelling;
	const struct profile *interval;
	struct series_list list;
};

struct request {
	struct buffer body;
	size_t stacks; /* of the list, that it holds */
	uint64_t unpacked; /* the size that the server's limits count */
	bool is_too_large; /* for a default server ever to take, though it is a single stack */
};

/*
 * Encodes the next stacks of a series, from the position on, within Pyroscope's default limits.
 * Its ID follows from the position. Returns 0 or a negative errno. Free the body in any case.
 */
int request_make(struct request *request, const struct consignment *consignment,
		 const struct series *series, const struct position *position);

/* The earliest time that the server takes, if a refusal says so; else 0. */
uint64_t request_window_start(const char *reason);
