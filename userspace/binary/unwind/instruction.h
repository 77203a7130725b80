/*
 * As much of a machine instruction as unwinding needs: its size, where control goes next, and what
 * it does to the general registers. These go by their DWARF numbers.
 */
#pragma once

#include "base/reader.h"
#include "bpf/unwind_rule.h"

#ifdef UNWIND_X86_64
#define INSTRUCTION_ALIGNMENT 1
#define INSTRUCTION_SYSCALL_REG 0
#define INSTRUCTION_CALL_CLOBBERS UNWIND_SCRATCH_REGS
#else
#define INSTRUCTION_ALIGNMENT 4
#define INSTRUCTION_SYSCALL_REG 8
#define INSTRUCTION_CALL_CLOBBERS (UNWIND_SCRATCH_REGS | 1U << UNWIND_REG_LR)
#endif

/* Stands for an immediate that is stored, or for the zero register. */
#define INSTRUCTION_NO_REG UNWIND_REG_COUNT

enum instruction_flow {
	FLOW_NEXT,
	FLOW_PADDING,
	FLOW_BRANCH,
	FLOW_JUMP,
	FLOW_JUMP_INDIRECT,
	FLOW_CALL,
	FLOW_CALL_INDIRECT,
	FLOW_SYSCALL,
	FLOW_RETURN,
	FLOW_TRAP,
};

enum instruction_condition {
	CONDITION_OTHER,
	CONDITION_ZERO,
	CONDITION_NOT_ZERO,
};

enum effect_kind {
	EFFECT_SET, /* reg = base + offset */
	EFFECT_LOAD, /* reg = *(base + offset) */
	EFFECT_STORE, /* *(base + offset) = reg */
	EFFECT_CONSTANT, /* reg = offset, in its low bits at least */
};

struct effect {
	uint8_t kind, reg, base;
	int32_t offset;
};

struct instruction {
	uint64_t target; /* of a direct branch, jump or call */
	uint32_t
		clobbers; /* a bit for each register that may change in ways that no effect tells */
	uint8_t size, flow, condition, effect_count;
	struct effect effects[3]; /* in order, and before the clobbers */
};

/* False for bytes that no ordinary program executes. */
bool instruction_decode(struct reader code, uint64_t address, struct instruction *instruction);

static inline void instruction_add_effect(struct instruction *instruction, enum effect_kind kind,
					  uint8_t reg, uint8_t base, int32_t offset)
{
	instruction->effects[instruction->effect_count++] =
		(struct effect){ kind, reg, base, offset };
}

static inline bool instruction_is_call(const struct instruction *instruction)
{
	return instruction->flow == FLOW_CALL || instruction->flow == FLOW_CALL_INDIRECT;
}

/* Whether control never goes on to the next instruction. */
static inline bool instruction_is_final(const struct instruction *instruction)
{
	return instruction->flow == FLOW_JUMP || instruction->flow == FLOW_JUMP_INDIRECT ||
	       instruction->flow == FLOW_RETURN || instruction->flow == FLOW_TRAP;
}
