/* What was unusual in a range of a history. */
#pragma once

#include "query/finding.h"

/* The CPU, the waits, and the CPU's load alone where old history has lost the times of stacks. */
#define EXPLAIN_SOURCES 3

/* Set the first two in a zeroed one. */
struct explanation {
	enum format_group by;
	bool shows_all_frames;

	struct explain_source {
		struct tracks tracks;
		uint64_t start, end; /* of what it has within the range */
		double load; /* the mean of that */
	} sources[EXPLAIN_SOURCES];
	size_t source_count; /* a mode that has nothing within the range is none */

	ARRAY(struct finding) all;
	ARRAY(const struct finding *) ranked; /* largest first, but a cause before its effects */
};

/* Adds the findings of the query's mode. It reads an hour more on each side. Errors are logged. */
int explain_add(struct explanation *explanation, const struct store_query *query);

/* Call it once, after all modes. Returns 0 or -ENOMEM. */
int explain_rank(struct explanation *explanation);

void explain_free(struct explanation *explanation);
