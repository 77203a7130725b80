/* FlameGraph's folded stacks: "comm;root;...;leaf COUNT". */
#pragma once

#include "format/format.h"

int folded_write(FILE *out, const struct profile *profile, const struct format_options *options);

/* "STACK BEFORE AFTER". With --absolute, BEFORE is scaled to the length and rate of AFTER. */
int folded_write_diff(FILE *out, const struct profile *before, const struct profile *after,
		      const struct format_options *options);
