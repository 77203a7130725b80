/* diff --fail-above: its value, and its verdict. */
#pragma once

#include "query/regression.h"

#define EXIT_REGRESSION 3

/* For an option whose field is a double. */
const char *fail_above_parse(const char *text, void *percent);

/* Returns 0 or, logged, EXIT_REGRESSION or EXIT_FAILURE. */
int fail_above_check(double percent, enum basis basis, const struct profile *before,
		     const struct profile *after, const struct format_options *options);
