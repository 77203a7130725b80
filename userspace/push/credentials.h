/* The secret that cprof-push shows to the server. */
#pragma once

#include "base/buffer.h"

/* A zeroed one is none. */
struct credentials {
	const char *user; /* NULL for a bearer token */
	const char *secret;
	struct buffer file;
};

/* Reads `user:password` or a token. Errors are logged, without it, and leave the old in place. */
int credentials_read(struct credentials *credentials, const char *path);

/* Overwrites the secret wherever a server has repeated it, also in its Basic form. */
void credentials_hide(const struct credentials *credentials, char *text);

void credentials_free(struct credentials *credentials);
