/* Which of the values of a pprof file cprof reads, and in what unit. */
#pragma once

#include "format/pprof/pprof_header.h"
#include "format/pprof/pprof_schema.h"

struct value_type {
	const char *name, *unit;
};

struct value_types {
	struct value_type items[PPROF_MAX_VALUES], period_type;
	size_t count; /* at least 1 */
	uint64_t period;
	const char *preferred;
};

/*
 * Sets the header's mode, period, unit and columns, from the types and the samples of `message`.
 * Returns 0, or -ENOKEY if no type has the name that the header wants.
 */
int pprof_values_choose(struct pprof_header *header, const struct value_types *types,
			struct reader message);
