/* Finds the places of a trace's runtime frames among the native ones. */
#pragma once

#include "resolve/interleaver.h"

/* Makes the insertions, and counts those frames with that value. Returns 0 or -ENOMEM. */
int interleave(struct interleaver *interleaver, const struct trace *trace, uint64_t value);
