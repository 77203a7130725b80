/* Text in the shape of bpftrace's `@[ustack, comm] = count()`. */
#pragma once

#include "format/format.h"
#include "format/input/text_reader.h"

int bpftrace_write(FILE *out, const struct profile *profile, const struct format_options *options);

/* Whether the lines ahead, which it leaves in place, are bpftrace's rather than folded stacks. */
bool bpftrace_recognize(const struct text_reader *reader);

/* Reads all entries of all maps. The keys that are no stacks become the comm. Logs an error. */
int bpftrace_read(struct text_reader *reader);
