/* -f top and -f json: the table of functions, of stalls or of locks, as the options ask. */
#pragma once

#include "format/listing.h"

/* In lock mode, the table of locks. */
int top_write(FILE *out, const struct profile *profile, const struct format_options *options);

/* The rows that changed most, first. */
int top_write_diff(FILE *out, const struct profile *before, const struct profile *after,
		   const struct format_options *options);

/* Visits all rows of that diff, in no order. A function has one row for all of its lines. */
int top_visit_diff(const struct profile *before, const struct profile *after,
		   const struct format_options *options, listing_visitor *visit, void *context);
