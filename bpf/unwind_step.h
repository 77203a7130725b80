/*
 * One step of a walk, from a frame to its caller's. It is compiled both into BPF and into user
 * space. Whoever includes it first defines struct unwind_memory and
 *
 *     bool unwind_read(struct unwind_memory *memory, __u64 address, __u64 *word);
 */
#pragma once

#include <stdbool.h>

#include "bpf/records.h"
#include "bpf/runtime/runtime.h"

#define UNWIND_INLINE static inline __attribute__((always_inline))
#define UNWIND_BIT(reg) (1U << ((reg) & (UNWIND_REG_COUNT - 1)))
#define UNWIND_ALL_REGS ((__u32)((1ULL << UNWIND_REG_COUNT) - 1))

/* A frame pointer further than this above the stack pointer is taken for some other value. */
#define UNWIND_MAX_FRAME_SIZE (16ULL << 20)

UNWIND_INLINE bool unwind_get(const struct unwind_state *state, __u32 reg, __u64 *value)
{
	*value = state->regs[reg & (UNWIND_REG_COUNT - 1)];
	return state->known & UNWIND_BIT(reg);
}

#ifdef UNWIND_X86_64

#define UNWIND_USER_LIMIT (1ULL << 56)

/* Where ucontext_t has each register, in words, a byte each by DWARF number. */
#define UNWIND_SIGNAL_WORD(reg) ((reg) < 8 ? 0x140f0d0e10131112ULL >> (reg)*8 & 0xff : (reg)-3)
#define UNWIND_SIGNAL_PC_WORD 21

/*
 * At the first and last instructions of a function, the frame pointer is the caller's, and to
 * follow it would skip the caller. Gives the rule for the forms that JIT compilers emit.
 */
UNWIND_INLINE bool unwind_rule_at_edge(__u64 code, bool exact, struct unwind_rule *rule)
{
	__u32 four = code, three = code & 0xffffff, one = code & 0xff;

	rule->ra_place = UNWIND_AT_CFA;
	rule->ra_offset = -8;
	rule->cfa_offset = runtime_edge_frame_size(code, exact);
	if (rule->cfa_offset || !exact)
		return rule->cfa_offset;
	rule->cfa_offset = 16;
	if (three == 0xe58948 || three == 0xec8b48) /* mov %rsp,%rbp */
		return true;
	rule->cfa_offset = 8;
	return four == 0xe5894855 || four == 0xec8b4855 || /* push %rbp; mov %rsp,%rbp */
	       one == 0xc3 || one == 0xc2; /* ret */
}

#else

#define UNWIND_USER_LIMIT (1ULL << 52)

/* In struct rt_sigframe: x0 to x30, sp, pc. */
#define UNWIND_SIGNAL_WORD(reg) (39 + (reg))
#define UNWIND_SIGNAL_PC_WORD 71

UNWIND_INLINE bool unwind_rule_at_edge(__u64 code, bool exact, struct unwind_rule *rule)
{
	rule->ra_place = UNWIND_SAME;
	return exact && ((code & 0xffc07fff) == 0xa9807bfd || /* stp x29, x30, [sp, #-N]! */
			 (__u32)code == 0xd65f03c0); /* ret */
}

#endif

UNWIND_INLINE __u64 unwind_strip_signature(const struct unwind_state *state, __u64 pc)
{
	return pc & ~0ULL >> state->signature_bits % 64;
}

UNWIND_INLINE enum stack_end unwind_enter_caller(struct unwind_state *state, __u64 pc, __u64 sp)
{
	pc = unwind_strip_signature(state, pc);
	if (pc < SNAPSHOT_PAGE_SIZE || pc >= UNWIND_USER_LIMIT ||
	    (pc == state->pc && sp == state->regs[UNWIND_REG_SP]))
		return STACK_NOT_CODE;
	state->pc = pc;
	state->regs[UNWIND_REG_SP] = sp;
	state->code = 0;
	return STACK_GOES_ON;
}

UNWIND_INLINE enum stack_end unwind_step_signal(struct unwind_state *state,
						struct unwind_memory *memory)
{
	__u64 frame = state->regs[UNWIND_REG_SP], word;

	if (state->sp_is_bound)
		return STACK_UNSUPPORTED_RULE;
	for (__u64 reg = 0; reg < UNWIND_REG_COUNT; reg++) {
		if (!unwind_read(memory, frame + 8 * UNWIND_SIGNAL_WORD(reg), &word))
			return STACK_UNREADABLE;
		state->regs[reg] = word;
	}
	if (!unwind_read(memory, frame + 8ULL * UNWIND_SIGNAL_PC_WORD, &word))
		return STACK_UNREADABLE;
	state->known = UNWIND_ALL_REGS;
	state->exact = true;
	state->pc = 0;
	return unwind_enter_caller(state, word, state->regs[UNWIND_REG_SP]);
}

UNWIND_INLINE enum stack_end
unwind_step_frame_pointer(struct unwind_state *state, struct unwind_memory *memory, bool may_switch)
{
	__u64 fp, caller_fp, pc;

	if (!unwind_get(state, UNWIND_REG_FP, &fp) || fp % 8 ||
	    (!may_switch && fp - state->regs[UNWIND_REG_SP] > UNWIND_MAX_FRAME_SIZE) ||
	    !unwind_read(memory, fp, &caller_fp) || !unwind_read(memory, fp + 8, &pc))
		return STACK_NO_ROWS;
	state->regs[UNWIND_REG_FP] = caller_fp;
	state->known = UNWIND_BIT(UNWIND_REG_SP) | UNWIND_BIT(UNWIND_REG_FP);
	state->exact = false;
#ifdef UNWIND_ARM64
	/* The frame record may lie anywhere in the frame, or just below it as in Go. */
	state->sp_is_bound = true;
#endif
	return unwind_enter_caller(state, pc, fp + 16) ? STACK_NO_ROWS : STACK_GOES_ON;
}

UNWIND_INLINE enum stack_end unwind_find_cfa(const struct unwind_state *state,
					     const struct unwind_rule *rule,
					     struct unwind_memory *memory, __u64 *cfa)
{
	__u64 base, index = 0;

	if (state->sp_is_bound && rule->cfa_reg == UNWIND_REG_SP) {
		/* The frame pointer leads to where this function saved it. */
		if (rule->kind != UNWIND_OFFSET || rule->fp_place != UNWIND_AT_CFA)
			return STACK_UNSUPPORTED_RULE;
		*cfa = state->regs[UNWIND_REG_FP] - rule->fp_offset;
		return STACK_GOES_ON;
	}
	if (!unwind_get(state, rule->kind == UNWIND_PLT ? UNWIND_REG_SP : rule->cfa_reg, &base) ||
	    ((rule->flags & UNWIND_INDEXED) && !unwind_get(state, rule->index_reg, &index)))
		return STACK_UNSUPPORTED_RULE;
	*cfa = base + rule->cfa_offset + 8 * index;
	if (rule->kind == UNWIND_PLT && (state->pc & 15) >= rule->cfa_addend)
		*cfa += 8;
	if (rule->kind == UNWIND_DEREF) {
		if (!unwind_read(memory, *cfa, cfa))
			return STACK_UNREADABLE;
		*cfa += rule->cfa_addend;
	}
	return STACK_GOES_ON;
}

/* The caller's value of the register `reg`. */
UNWIND_INLINE bool unwind_restore(const struct unwind_state *state, struct unwind_memory *memory,
				  __u64 cfa, __u32 reg, __u32 place, __s32 offset, __u64 *value)
{
	__u64 base = cfa;

	if (place == UNWIND_SAME || place == UNWIND_IN_REG)
		return unwind_get(state, place == UNWIND_SAME ? reg : (__u32)offset, value);
	if (place != UNWIND_AT_CFA &&
	    (place >= UNWIND_LOST ||
	     !unwind_get(state, place == UNWIND_AT_FP ? UNWIND_REG_FP : UNWIND_REG_SP, &base)))
		return false;
	return unwind_read(memory, base + offset, value);
}

/*
 * Some coroutines start with a return address of zero, and so does musl on arm64. A walk that has
 * gone astray finds zeros too, so it takes more than that to make a root.
 */
UNWIND_INLINE bool unwind_may_end_at_zero(const struct unwind_rule *rule, __u64 cfa,
					  bool fp_is_zero)
{
	if (rule->ra_place != UNWIND_AT_CFA || cfa % 16)
		return false;
#ifdef UNWIND_ARM64
	if (fp_is_zero)
		return true;
#else
	(void)fp_is_zero;
#endif
	return rule->flags & UNWIND_NEVER_RETURNS;
}

UNWIND_INLINE enum stack_end unwind_step_rule(struct unwind_state *state,
					      const struct unwind_rule *rule,
					      struct unwind_memory *memory)
{
	__u32 known =
		UNWIND_BIT(UNWIND_REG_SP) | (state->exact ? state->known & UNWIND_SCRATCH_REGS : 0);
	__u64 cfa = 0, pc = 0, fp = 0, bx = 0;
	enum stack_end end = unwind_find_cfa(state, rule, memory, &cfa);

	if (end)
		return end;
#ifdef UNWIND_ARM64
	if (!unwind_restore(state, memory, cfa, UNWIND_REG_LR, rule->ra_place, rule->ra_offset,
			    &pc))
#else
	if (rule->ra_place == UNWIND_SAME ||
	    !unwind_restore(state, memory, cfa, 0, rule->ra_place, rule->ra_offset, &pc))
#endif
		return rule->ra_place == UNWIND_AT_CFA ? STACK_UNREADABLE : STACK_UNSUPPORTED_RULE;
	if (unwind_restore(state, memory, cfa, UNWIND_REG_FP, rule->fp_place, rule->fp_offset, &fp))
		known |= UNWIND_BIT(UNWIND_REG_FP);
	if (unwind_restore(state, memory, cfa, UNWIND_REG_BX, rule->bx_place, rule->bx_offset, &bx))
		known |= UNWIND_BIT(UNWIND_REG_BX);
	if (!unwind_strip_signature(state, pc) &&
	    unwind_may_end_at_zero(rule, cfa, !fp && (known & UNWIND_BIT(UNWIND_REG_FP))))
		return STACK_COMPLETE;
	state->regs[UNWIND_REG_FP] = fp;
	state->regs[UNWIND_REG_BX] = bx;
	state->known = known;
	state->exact = rule->flags & UNWIND_CALLER_INTERRUPTED;
	state->sp_is_bound = false;
	return unwind_enter_caller(state, pc, cfa);
}

/* Makes `state` the caller's, and returns STACK_GOES_ON; or says why there is no caller. */
UNWIND_INLINE enum stack_end unwind_step(struct unwind_state *state, const struct unwind_rule *rule,
					 struct unwind_memory *memory)
{
	struct unwind_rule edge = { .kind = UNWIND_OFFSET, .cfa_reg = UNWIND_REG_SP };
	__u64 result;

	if ((rule->flags & UNWIND_ROOT_IN_CHILD) && unwind_get(state, UNWIND_REG_RESULT, &result) &&
	    !result)
		return STACK_COMPLETE;
	switch (rule->kind) {
	case UNWIND_ROOT:
		return STACK_COMPLETE;
	case UNWIND_SIGNAL:
		return unwind_step_signal(state, memory);
	case UNWIND_NONE:
		if (unwind_rule_at_edge(state->code, state->exact, &edge))
			return unwind_step_rule(state, &edge, memory);
		return unwind_step_frame_pointer(state, memory, false);
	case UNWIND_SWITCH:
		return unwind_step_frame_pointer(state, memory, true);
	case UNWIND_OFFSET:
	case UNWIND_DEREF:
	case UNWIND_PLT:
		return unwind_step_rule(state, rule, memory);
	default:
		return STACK_UNSUPPORTED_RULE;
	}
}
