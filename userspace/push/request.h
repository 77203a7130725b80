/*
 * Pyroscope's push protocol. A request holds one profile: of several, the server takes some and
 * refuses others under one status, and sending again would count the first twice.
 */
#pragma once

#include "push/position.h"
#include "push/series.h"

#define REQUEST_PATH "/push.v1.PusherService/Push"

/* The server allows 30, and some are cprof's and its own. */
#define REQUEST_MAX_LABELS 24

/* NAME=VALUE each. */
struct request_labels {
	const char *const *items;
	size_t count;
};

struct request {
	struct buffer body;
	const char *service;
	size_t stacks; /* of the list, that it holds */
	uint64_t unpacked; /* the size that the server's limits count */
	bool is_too_large; /* for a default server ever to take, though it is a single stack */
};

/* NULL, or what is wrong with a NAME=VALUE. */
const char *request_check_label(const char *label);

/*
 * Encodes the next stacks of one service, from the position on, within the server's default limits.
 * Its ID follows from the position. Returns 0 or a negative errno. Free the body in any case.
 */
int request_make(struct request *request, const struct profile *interval,
		 const struct series_list *list, const struct position *position,
		 const struct request_labels *labels);

/* The earliest time that the server takes, if a refusal says so; else 0. */
uint64_t request_window_start(const char *reason);
