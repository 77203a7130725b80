/* What is known about a function's frame before one of its instructions, on every path to it. */
#pragma once

#include "binary/unwind/instruction.h"

#ifdef UNWIND_X86_64
#define FRAME_ENTRY_HEIGHT 8
#else
#define FRAME_ENTRY_HEIGHT 0
#endif

#define FRAME_UNKNOWN INT32_MIN

enum frame_value {
	FRAME_RA,
	FRAME_FP,
	FRAME_BX,
	FRAME_VALUES
};

/* A height is how far below the CFA something points, or FRAME_UNKNOWN. It has no padding. */
struct frame_state {
	int32_t sp_height, fp_height;
	int32_t copy_height; /* of one more register, `copy_reg` */
	int32_t spill_height; /* of the old stack pointer that a realigned frame keeps in memory */
	int32_t spill_from_sp, spill_from_fp; /* where that is, or FRAME_UNKNOWN */
	int32_t slots[FRAME_VALUES]; /* the height at which each of the caller's values is, or 0 */
	uint8_t holders[FRAME_VALUES]; /* the register that has it, or INSTRUCTION_NO_REG */
	uint8_t copy_reg;
};

struct frame_state frame_state_at_entry(void);

void frame_state_step(struct frame_state *state, const struct instruction *instruction);

/* Keeps what both agree on. False, with no change, if they cannot both be right. */
bool frame_state_meet(struct frame_state *state, const struct frame_state *other);

/* Whether a return from here goes to the caller. */
bool frame_state_is_balanced(const struct frame_state *state);

/* Whether the registers that were saved in the earlier state are back. */
bool frame_state_has_restored(const struct frame_state *state, const struct frame_state *earlier);

/* Whether the stack here is as the ABI demands for a call. */
bool frame_state_may_call(const struct frame_state *state);

/* Whether it finds the CFA where a rule from elsewhere does. */
bool frame_state_agrees(const struct frame_state *state, const struct unwind_rule *rule);

/* Of kind UNWIND_NONE if the CFA or the return address is not known. */
struct unwind_rule frame_state_rule(const struct frame_state *state);
