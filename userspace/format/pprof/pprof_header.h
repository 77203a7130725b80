/* What a pprof file says of itself: who wrote it, and which of its values cprof reads, and how. */
#pragma once

#include "format/pprof/pprof.h"
#include "format/pprof/pprof_tables.h"

struct pprof_header {
	struct pprof_wish wish; /* set before reading */

	uint64_t format; /* cprof's; 0 in a file of another tool */
	enum profile_mode mode;
	uint64_t period; /* nanoseconds */
	uint64_t gaps; /* nanoseconds of its duration */
	char host[256];

	size_t value_count; /* in each sample */
	size_t value_column, waits_column; /* the latter is value_count if there is none */
	uint64_t multiplier, divisor; /* from the file's unit to the profile's */
	struct unit unit;
	char type_names[512]; /* all of them, for messages */
};

/* Reads a message whose entries are in the tables. Leaves failures there. */
void pprof_header_read(struct pprof_header *header, struct pprof_tables *tables,
		       struct reader message);
