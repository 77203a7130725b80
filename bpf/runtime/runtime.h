/* What runtimes contribute to a walk, in BPF and in user space alike. Each has a header here. */
#pragma once

#include "bpf/runtime/cpython.h"
#include "bpf/runtime/hotspot.h"

/*
 * For x86-64 code with no rows: the frame's size with its return address, if `code` is an
 * instruction at which some runtime has no frame pointer to follow. Else 0.
 */
static inline __attribute__((always_inline)) __u32 runtime_edge_frame_size(__u64 code, bool exact)
{
	return cpython_edge_frame_size(code, exact) ?: hotspot_edge_frame_size(code, exact);
}
