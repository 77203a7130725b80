/* For --fail-above: the rows of a diff whose own time grew by too much, and beyond noise. */
#pragma once

#include "base/array.h"
#include "format/comparison.h"
#include "format/format.h"

struct regression {
	char *name;
	uint64_t values[SIDE_COUNT];
	double percent; /* its growth, of BEFORE's total */
};

/* Set the first two fields in a zeroed one. */
struct regressions {
	struct comparison comparison;
	double limit; /* in percent of BEFORE's total */

	double total;
	ARRAY(struct regression) found; /* the largest first */
};

/* The options choose the table and the frames. Returns 0 or -ENOMEM. */
int regressions_find(struct regressions *regressions, const struct profile *before,
		     const struct profile *after, const struct format_options *options);

void regressions_free(struct regressions *regressions);
