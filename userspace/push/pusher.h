/* Sends a history to a server, oldest first. */
#pragma once

#include "push/client.h"
#include "push/labels.h"

struct pusher_config {
	struct client_config client;
	struct labelling labelling;
	const char *store_dir, *state_path;
	const char *metrics_path; /* or NULL */
	uint64_t rate; /* unpacked bytes a second */
	bool once;
	uint64_t retry_for; /* nanoseconds of failures after which `once` gives up */
};

/* Returns 0 when all is sent or a signal stops it, or else a logged error. */
int pusher_run(const struct pusher_config *config);
