/* The readers of text, for input.c to choose from. */
#pragma once

#include "format/input/text_reader.h"

/* Whether the lines ahead, which it leaves in place, are bpftrace's rather than folded stacks. */
bool bpftrace_recognize(const struct text_reader *reader);

/* Reads all entries of all maps. The keys that are no stacks become the comm. Logs an error. */
int bpftrace_read(struct text_reader *reader);

/* Reads all lines. The first frame of each becomes its comm. Logs an error. */
int folded_read(struct text_reader *reader);
