/* One page that needs no network: a flame graph, a table of functions and a timeline. */
#pragma once

#include "format/format.h"

int html_write(FILE *out, const struct profile *profile, const struct format_options *options);

/* The graph is red where a share grew, and blue where it shrank. */
int html_write_diff(FILE *out, const struct profile *before, const struct profile *after,
		    const struct format_options *options);
