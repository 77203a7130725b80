/* Posts requests to one server, and says what its answers mean. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

struct client;

struct client_config {
	const char *url; /* the server's base */
	const char *tenant, *credentials_path, *ca_path; /* or NULL */
	uint64_t timeout; /* nanoseconds, for one request */
	bool (*should_stop)(void); /* asked while a request is slow */
};

enum verdict {
	VERDICT_ACCEPTED,
	VERDICT_REFUSED, /* this profile, for good */
	VERDICT_RETRY, /* may pass by itself */
	VERDICT_HOLD, /* no profile will pass until someone mends the set-up */
};

struct answer {
	enum verdict verdict;
	long status; /* 0 if the server gave none */
	uint64_t retry_after; /* nanoseconds, or 0 */
	char reason[1024]; /* unless accepted: the cause, and any cure. No secrets. */
};

/* NULL, or what is wrong with a server's base. That never repeats the URL. */
const char *client_check_url(const char *url);

/* The configuration must outlive the client. Errors are logged. */
int client_open(const struct client_config *config, struct client **client);

/* Takes NULL. */
void client_close(struct client *client);

/* Follows redirects within the server's scheme, host and port, and no others. */
void client_post(struct client *client, const struct buffer *body, struct answer *answer);
