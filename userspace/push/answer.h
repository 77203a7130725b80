/* What a server's answer means for the profile that it was sent. */
#pragma once

#include <curl/curl.h>

#include "push/credentials.h"
#include "push/protocol.h"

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
	char reason[1024]; /* the cause and any cure; if accepted, a warning or "". No secrets. */
};

/* Of a request that got no reply. `error` is libcurl's text. */
void answer_from_failure(struct answer *answer, CURLcode code, const char *error);

void answer_from_reply(struct answer *answer, CURL *curl, const struct buffer *reply,
		       const struct protocol *protocol, const struct credentials *credentials);
