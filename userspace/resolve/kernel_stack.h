/* What the names of a trace's kernel frames tell about how it was taken. Depths are from the leaf.
 */
#pragma once

#include "resolve/symbolizer.h"

/* How many of the innermost frames are cprof's own program and the tracepoint that ran it. */
size_t kernel_stack_tracepoint_depth(const struct symbolizer *symbolizer, const struct trace *trace,
				     uint64_t time);

/*
 * Sets how many are an interrupt's, or 0. The frames beyond are those of whatever it has
 * interrupted. Returns false if the names do not tell.
 */
bool kernel_stack_interrupt_depth(const struct symbolizer *symbolizer, const struct trace *trace,
				  uint64_t time, size_t *depth);
