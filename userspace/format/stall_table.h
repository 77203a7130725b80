/* The table of --stalls: a row for each call of the program and kind of wait. */
#pragma once

#include "format/format.h"

/* `before` is NULL but in a diff. */
int stall_table_write(FILE *out, const struct profile *before, const struct profile *after,
		      const struct format_options *options);
