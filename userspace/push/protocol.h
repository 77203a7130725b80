/* What differs between the protocols that cprof-push speaks. */
#pragma once

#include "base/buffer.h"
#include "base/reader.h"
#include "push/series.h"

#define PROFILE_ID_SIZE 16

struct label_pair {
	const char *name, *value;
	size_t name_size;
};

/* One profile of one series. */
struct payload {
	const struct profile *interval;
	const struct sample *samples;
	size_t sample_count;
	const struct label_pair *labels;
	size_t label_count;
	uint64_t time_shift; /* added to the interval's start */
	uint8_t id[PROFILE_ID_SIZE];
};

/* What the body of an answer tells. */
struct remark {
	struct reader message; /* for people */
	bool rejects; /* though the status is that of success */
	bool is_unreadable;
};

struct protocol {
	const char *name, *path;
	const char *headers[3]; /* NULL ends them */
	const char *wrong_url; /* the cure */

	const char *label_names[SERIES_LABEL_COUNT]; /* NULL for one that is not sent */
	size_t max_labels; /* of the user's */
	bool allows_dots; /* in their names */

	/* Fills an empty body, and tells the size that the server's limits count. */
	int (*encode)(const struct payload *payload, struct buffer *body, uint64_t *unpacked);
	struct remark (*read_reply)(struct reader reply, bool is_success);
};

extern const struct protocol pyroscope_protocol, otlp_protocol;
