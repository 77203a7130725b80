#include "binary/unwind/instruction.h"

#ifdef UNWIND_ARM64

#define NOP 0xd503201f
/* As an operand, this number means the stack pointer in some places and zero in the others. */
#define SP_OR_ZERO 31

static uint32_t field(uint32_t word, unsigned int low, unsigned int count)
{
	return (word >> low) & ((1U << count) - 1);
}

static int32_t signed_field(uint32_t word, unsigned int low, unsigned int count)
{
	return (int32_t)(word << (32 - low - count)) >> (32 - count);
}

/* The register at a place in the word where 31 is zero. */
static uint8_t data_register(uint32_t word, unsigned int low)
{
	return field(word, low, 5) == SP_OR_ZERO ? INSTRUCTION_NO_REG : field(word, low, 5);
}

static void clobber(struct instruction *instruction, uint8_t reg)
{
	if (reg != INSTRUCTION_NO_REG)
		instruction->clobbers |= 1U << reg;
}

static void decode_immediate(uint32_t word, struct instruction *instruction)
{
	uint8_t destination = field(word, 0, 5);

	if ((word & 0xbf800000) == 0x91000000) { /* add and sub, of 64 bits and with no flags */
		int32_t amount = (int32_t)(field(word, 10, 12) << (12 * field(word, 22, 1)));

		instruction_add_effect(instruction, EFFECT_SET, destination, field(word, 5, 5),
				       field(word, 30, 1) ? -amount : amount);
	} else if ((word & 0x7fe00000) == 0x52800000 && destination != SP_OR_ZERO) { /* movz */
		instruction_add_effect(instruction, EFFECT_CONSTANT, destination, 0,
				       (int32_t)field(word, 5, 16));
	} else if ((word & 0x3f000000) == 0x11000000 ||
		   ((word & 0x1f800000) == 0x12000000 && field(word, 29, 2) != 3)) {
		clobber(instruction, destination); /* the other sums, and logic with no flags */
	} else {
		clobber(instruction, data_register(word, 0));
	}
}

static void decode_register(uint32_t word, struct instruction *instruction)
{
	uint8_t destination = data_register(word, 0), source = data_register(word, 16);

	if ((word & 0xffe0ffe0) == 0xaa0003e0 && destination != INSTRUCTION_NO_REG &&
	    source != INSTRUCTION_NO_REG) /* mov */
		instruction_add_effect(instruction, EFFECT_SET, destination, source, 0);
	else if ((word & 0x3f200000) == 0x0b200000) /* extended add and sub, with no flags */
		clobber(instruction, field(word, 0, 5));
	else if ((word & 0x1fe00000) != 0x1a400000) /* all but conditional comparisons */
		clobber(instruction, destination);
}

static void set_branch(struct instruction *instruction, enum instruction_flow flow, int32_t words)
{
	instruction->flow = flow;
	instruction->target += (int64_t)words * 4;
}

static bool decode_control(uint32_t word, struct instruction *instruction)
{
	static const uint8_t indirect[] = { FLOW_JUMP_INDIRECT, FLOW_CALL_INDIRECT, FLOW_RETURN };

	if ((word & 0x7c000000) == 0x14000000) { /* b and bl */
		set_branch(instruction, word >> 31 ? FLOW_CALL : FLOW_JUMP,
			   signed_field(word, 0, 26));
	} else if ((word & 0x7e000000) == 0x34000000) { /* cbz and cbnz */
		set_branch(instruction, FLOW_BRANCH, signed_field(word, 5, 19));
		instruction->condition = CONDITION_ZERO + field(word, 24, 1);
	} else if ((word & 0x7e000000) == 0x36000000) { /* tbz and tbnz */
		set_branch(instruction, FLOW_BRANCH, signed_field(word, 5, 14));
	} else if ((word & 0xff000000) == 0x54000000) { /* b.cond */
		set_branch(instruction, FLOW_BRANCH, signed_field(word, 5, 19));
		if (field(word, 0, 4) < 2)
			instruction->condition = CONDITION_ZERO + field(word, 0, 1);
	} else if ((word & 0xfe9f0000) == 0xd61f0000 && field(word, 21, 2) < 3) {
		instruction->flow = indirect[field(word, 21, 2)];
	} else if ((word & 0xffe0001f) == 0xd4000001) {
		instruction->flow = FLOW_SYSCALL;
		clobber(instruction, UNWIND_REG_RESULT);
	} else if ((word & 0xff000000) == 0xd4000000) {
		instruction->flow = FLOW_TRAP;
	} else if (word == NOP) {
		instruction->flow = FLOW_PADDING;
	} else if ((word & 0xffe00000) == 0xd5200000) { /* mrs */
		clobber(instruction, data_register(word, 0));
	} else if ((word & 0xffe00000) != 0xd5000000) { /* hints, barriers and msr */
		return false;
	}
	if (instruction_is_call(instruction))
		instruction->clobbers = INSTRUCTION_CALL_CLOBBERS;
	return true;
}

/* One register of a load or store. Only whole general registers are followed. */
static void add_transfer(struct instruction *instruction, uint32_t word, unsigned int low,
			 bool is_whole, bool is_load, int32_t offset)
{
	uint8_t reg = data_register(word, low);

	if (field(word, 26, 1) || (is_load && reg == INSTRUCTION_NO_REG))
		return;
	if (is_whole)
		instruction_add_effect(instruction, is_load ? EFFECT_LOAD : EFFECT_STORE, reg,
				       field(word, 5, 5), offset);
	else if (is_load)
		clobber(instruction, reg);
}

static void add_writeback(struct instruction *instruction, uint32_t word, int32_t offset)
{
	instruction_add_effect(instruction, EFFECT_SET, field(word, 5, 5), field(word, 5, 5),
			       offset);
}

/* In both kinds of indexing, 1 means after the access and 3 before it. */
static void decode_pair(uint32_t word, struct instruction *instruction)
{
	uint32_t size = field(word, 30, 2), indexing = field(word, 23, 2);
	int32_t scale = field(word, 26, 1) ? 4 << size : 4 << (size >> 1);
	int32_t offset = signed_field(word, 15, 7) * scale, first = indexing == 1 ? 0 : offset;

	add_transfer(instruction, word, 0, size == 2, field(word, 22, 1), first);
	add_transfer(instruction, word, 10, size == 2, field(word, 22, 1), first + scale);
	if (indexing & 1)
		add_writeback(instruction, word, offset);
}

static void decode_single(uint32_t word, struct instruction *instruction)
{
	uint32_t operation = field(word, 22, 2), indexing = field(word, 10, 2);
	bool is_whole = field(word, 30, 2) == 3;
	int32_t offset = signed_field(word, 12, 9);

	if (is_whole && operation == 2) /* prefetch */
		return;
	if (field(word, 24, 1)) {
		add_transfer(instruction, word, 0, is_whole, operation,
			     (int32_t)field(word, 10, 12) * 8);
	} else if (field(word, 21, 1)) { /* a register as the offset, or an atomic */
		add_transfer(instruction, word, 0, false, operation || indexing != 2, 0);
	} else {
		add_transfer(instruction, word, 0, is_whole, operation, indexing == 1 ? 0 : offset);
		if (indexing & 1)
			add_writeback(instruction, word, offset);
	}
}

static void decode_memory(uint32_t word, struct instruction *instruction)
{
	if ((word & 0x38000000) == 0x28000000) {
		decode_pair(word, instruction);
	} else if ((word & 0x38000000) == 0x38000000) {
		decode_single(word, instruction);
	} else if ((word & 0xbe800000) == 0x0c800000) { /* vectors, with writeback */
		clobber(instruction, field(word, 5, 5));
	} else if (!field(word, 26, 1)) { /* literals, and exclusive and ordered accesses */
		clobber(instruction, data_register(word, 0));
		if (!field(word, 28, 1)) {
			clobber(instruction, data_register(word, 10));
			clobber(instruction, data_register(word, 16));
		}
	}
}

static void decode_vector(uint32_t word, struct instruction *instruction)
{
	bool is_conversion = (word & 0x5f20fc00) == 0x1e200000 || (word & 0x5f200000) == 0x1e000000;
	uint32_t operation = field(word, 16, 3);

	/* Conversions and moves that go to a general register, and smov and umov. */
	if ((is_conversion && operation != 2 && operation != 3 && operation != 7) ||
	    (word & 0xbfe0ec00) == 0x0e002c00)
		clobber(instruction, data_register(word, 0));
}

/* addvl can move the stack pointer. Counts and extractions are among the others here. */
static void decode_scalable(uint32_t word, struct instruction *instruction)
{
	if ((word & 0xffa0f000) == 0x04205000)
		clobber(instruction, field(word, 0, 5));
	else if ((word & 0xde208000) == 0x04208000 || (word & 0xfffff800) == 0x04bf5000)
		clobber(instruction, data_register(word, 0));
}

bool instruction_decode(struct reader code, uint64_t address, struct instruction *instruction)
{
	uint32_t word = reader_u32(&code), group = field(word, 25, 4);

	*instruction = (struct instruction){ .size = 4, .target = address };
	if (code.failed || address % INSTRUCTION_ALIGNMENT)
		return false;
	if ((group & 0xe) == 0xa)
		return decode_control(word, instruction);
	if ((group & 0xe) == 0x8)
		decode_immediate(word, instruction);
	else if ((group & 0x7) == 0x5)
		decode_register(word, instruction);
	else if ((group & 0x7) == 0x7)
		decode_vector(word, instruction);
	else if ((group & 0x5) == 0x4)
		decode_memory(word, instruction);
	else if (group == 0x2)
		decode_scalable(word, instruction);
	else
		return false;
	return true;
}

#endif
