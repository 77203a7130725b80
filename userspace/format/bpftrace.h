/* Text in the shape of bpftrace's `@[ustack, comm] = count()`. */
#pragma once

#include "format/format.h"

int bpftrace_write(FILE *out, const struct profile *profile, const struct format_options *options);
