/* Posts requests to one server. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "push/answer.h"

/* Each may take a connection, and a thread to look the server up. */
#define CLIENT_MAX_POSTS 16

struct client;

struct client_config {
	const struct protocol *protocol;
	const char *url; /* the server's base */
	const char *tenant, *credentials_path, *ca_path; /* or NULL */
	uint64_t timeout; /* nanoseconds, for one request */
	bool (*should_stop)(void); /* asked while a request is slow */
};

/* NULL, or what is wrong with a server's base. That never repeats the URL. */
const char *client_check_url(const char *url);

/* The configuration must outlive the client. Errors are logged. */
int client_open(const struct client_config *config, struct client **client);

/* Takes NULL. */
void client_close(struct client *client);

/* Posts all at once. Follows redirects within the server's scheme, host and port, and no others. */
void client_post(struct client *client, const struct buffer *const *bodies, struct answer *answers,
		 size_t count);

/* Waits a while for answers. Returns a bit for each post that is still in flight. */
unsigned int client_wait(struct client *client);
