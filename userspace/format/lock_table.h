/* The table of a lock-mode profile: waits by object and call site, contended locks first. */
#pragma once

#include "format/format.h"

/* `before` is NULL but for a diff. */
int lock_table_write(FILE *out, const struct profile *before, const struct profile *after,
		     const struct format_options *options);
