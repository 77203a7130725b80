/* Puts functions that have native frames of their own, as V8's do, in the place of those. */
#pragma once

#include "resolve/interleaver.h"

/* As interleave(), once the interleaver has its runtime. */
int interleave_own(struct interleaver *interleaver, const struct trace *trace, uint64_t value);
