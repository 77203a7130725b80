/* The trampolines of `python -X perf` on x86-64. The early ones keep no frame pointer. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

/* sub $8,%rsp; call *%rcx; add $8,%rsp; ret: the bytes from each of the first three on. */
#define CPYTHON_TRAMPOLINE_START 0x8348d1ff08ec8348ULL
#define CPYTHON_TRAMPOLINE_CALL (CPYTHON_TRAMPOLINE_RETURN << 16 | 0xd1ff)
#define CPYTHON_TRAMPOLINE_RETURN 0xc308c48348ULL

static inline __attribute__((always_inline)) __u32 cpython_edge_frame_size(__u64 code, bool exact)
{
	if ((code & 0xffffffffff) == CPYTHON_TRAMPOLINE_RETURN ||
	    (exact && (code & 0xffffffffffffff) == CPYTHON_TRAMPOLINE_CALL))
		return 16;
	return exact && code == CPYTHON_TRAMPOLINE_START ? 8 : 0;
}
