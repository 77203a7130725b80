/* Tables of functions by share. */
#pragma once

#include "format/format.h"

/* In lock mode, the table of locks. */
int top_write(FILE *out, const struct profile *profile, const struct format_options *options);

/* The functions whose share changed most, first. */
int top_write_diff(FILE *out, const struct profile *before, const struct profile *after,
		   const struct format_options *options);
