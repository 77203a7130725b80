/* The labels of a request: the user's, and those of its series that they leave. */
#pragma once

#include "push/protocol.h"

#define MAX_OWN_LABELS 24
#define MAX_LABELS (MAX_OWN_LABELS + SERIES_LABEL_COUNT)

struct labelling {
	struct label_pair own[MAX_OWN_LABELS];
	size_t own_count;
	const char *names[SERIES_LABEL_COUNT]; /* NULL for one that is not sent */
	series_set splits;
};

/* NULL, or what is wrong with a NAME=VALUE in any protocol. */
const char *labelling_check(const char *label);

/* The labels have passed that check, and must outlive it. Returns 0 or a logged error. */
int labelling_init(struct labelling *labelling, const struct protocol *protocol,
		   const char *const *labels, size_t count, bool has_pod);

/* Returns how many. */
size_t labelling_apply(const struct labelling *labelling, const struct series *series,
		       struct label_pair labels[MAX_LABELS]);
