/* How to get from a frame to its caller's: the form that indexes store and the unwinder follows. */
#pragma once

#include <linux/types.h>

/* Registers go by their DWARF numbers. */
#if defined(__x86_64__) || defined(CPROF_ARCH_x86_64)
#define UNWIND_X86_64 1
#define UNWIND_REG_RESULT 0 /* rax */
#define UNWIND_REG_BX 3 /* rbx: ld.so's trampolines keep the CFA in it */
#define UNWIND_REG_FP 6
#define UNWIND_REG_SP 7
#define UNWIND_REG_COUNT 16
#define UNWIND_SCRATCH_REGS 0x0f37U /* all but rbx, rbp, rsp and r12 to r15 */
#elif defined(__aarch64__) || defined(CPROF_ARCH_aarch64)
#define UNWIND_ARM64 1
#define UNWIND_REG_RESULT 0
#define UNWIND_REG_BX 19
#define UNWIND_REG_FP 29
#define UNWIND_REG_LR 30
#define UNWIND_REG_SP 31
#define UNWIND_REG_COUNT 32
#define UNWIND_SCRATCH_REGS 0x7ffffU /* x0 to x18 */
#else
#error "cprof runs on x86-64 and arm64"
#endif

/*
 * The CFA (canonical frame address) is the caller's stack pointer. SP, FP and BX are followed from
 * frame to frame. Others are known in a frame that was interrupted: the leaf, and the one below a
 * signal frame. Its caller gets the scratch registers too: assembly that keeps its CFA in one
 * across a call knows that the callee leaves it alone.
 */
enum unwind_kind {
	UNWIND_NONE, /* no row: try the frame pointer */
	UNWIND_OFFSET, /* CFA = cfa_reg + cfa_offset */
	UNWIND_DEREF, /* CFA = *(cfa_reg + cfa_offset [+ 8 * index_reg]) + cfa_addend */
	UNWIND_PLT, /* CFA = SP + cfa_offset, and 8 more if (pc & 15) >= cfa_addend */
	UNWIND_SIGNAL, /* the kernel's signal frame is at SP, and holds every register */
	UNWIND_SWITCH, /* follow the frame pointer, which may lead to another stack (Go) */
	UNWIND_ROOT, /* the thread's outermost frame */
	UNWIND_UNSUPPORTED, /* there is a row, and this form can't express it */
};

/* Where the caller's value of a register is. */
enum unwind_place {
	UNWIND_SAME, /* unchanged; for the return address, in the link register */
	UNWIND_AT_CFA, /* in memory at CFA + offset */
	UNWIND_AT_FP, /* in memory at this frame's FP + offset */
	UNWIND_AT_SP, /* in memory at this frame's SP + offset */
	UNWIND_IN_REG, /* in the register whose number is the offset */
	UNWIND_LOST,
};

enum unwind_flag {
	UNWIND_INDEXED = 1, /* UNWIND_DEREF uses index_reg */
	UNWIND_CALLER_INTERRUPTED = 2, /* the caller's pc follows no call (Go's preemption) */
	UNWIND_ROOT_IN_CHILD = 4, /* just after clone: a root if UNWIND_REG_RESULT is 0 */
	UNWIND_NEVER_RETURNS = 8, /* a root if the return address is 0 */
	UNWIND_DERIVED = 16, /* from the machine code, so most likely no compiler of C made that */
};

/* Fields that a rule does not use are zero, so that equal rules are equal bytes. */
struct unwind_rule {
	__s32 cfa_offset, ra_offset, fp_offset, bx_offset;
	__u8 kind, flags;
	__u8 cfa_reg, index_reg, cfa_addend;
	__u8 ra_place, fp_place, bx_place;
};

/* Whether a compiler has described the code. A runtime's own has no rows, or derived ones. */
static inline int unwind_rule_is_given(const struct unwind_rule *rule)
{
	return rule->kind != UNWIND_NONE && !(rule->flags & UNWIND_DERIVED);
}
