/* Kinds of profile that cprof knows and does not read. */
#pragma once

#include "format/span.h"

#define OTHER_KINDS_HEAD_SIZE 4096 /* the bytes that tell the kind */

/* If the file is of such a kind, logs that and how to convert it, and returns -EINVAL. Else 0. */
int other_kinds_refuse(struct span file, const char *name);
