/* The table of a lock-mode profile: waits by object and call site, contended locks first. */
#pragma once

#include "format/format.h"

int lock_table_write(FILE *out, const struct profile *profile,
		     const struct format_options *options);
