/* What an x86-64 instruction does to the flow of control and to the general registers. */
#include "binary/unwind/instruction.h"

#include "binary/unwind/instruction_encoding.h"

#ifdef UNWIND_X86_64

#define RAX (1U << 0)
#define RDX (1U << 1)
#define RCX (1U << 2)
#define RBX (1U << 3)
#define RSI (1U << 4)
#define RDI (1U << 5)
#define R11 (1U << 11)
#define SP UNWIND_REG_SP

/*
 * The general registers that each opcode writes. r, m, x, o: those in ModRM's reg, its rm, both,
 * or the opcode, and in capitals their byte registers; a, c, d: rax, rcx, rdx; s: those of string
 * instructions; i: rax to rdx; e: rm, rax and rdx; f: reg, in the forms for scalar floats.
 */
static const char plain_writes[] = "MmRraa..MmRraa.."
				   "MmRraa..MmRraa.."
				   "MmRraa..MmRraa.."
				   "MmRraa.........."
				   "................"
				   "........oooooooo"
				   "...r.....r.r...."
				   "................"
				   "Mm.m..XxMmRrmr.m"
				   "ooooooooad.....a"
				   "aa..ssss..ssssss"
				   "OOOOOOOOoooooooo"
				   "Mm....Mm.....a.."
				   "MmMm...a.......a"
				   "ccc............."
				   "......Mm......Mm";
static const char escaped_writes[] = "mirr............"
				     "................"
				     "............ff.."
				     ".i.i............"
				     "rrrrrrrrrrrrrrrr"
				     "r..............."
				     "................"
				     "........ff....m."
				     "................"
				     "MMMMMMMMMMMMMMMM"
				     "..i.mm.....mmm.r"
				     "ee.m..rrr.mmrrrr"
				     "Xx...r.eoooooooo"
				     ".......r........"
				     "................"
				     "................";

static uint8_t dwarf_number(uint8_t number)
{
	static const uint8_t low[] = { 0, 2, 1, 3, 7, 6, 4, 5 };

	return number < 8 ? low[number] : number;
}

static uint32_t bit_of(uint8_t number)
{
	return 1U << dwarf_number(number);
}

/* With no REX, byte registers 4 to 7 are the second bytes of registers 0 to 3. */
static uint32_t bit_of_byte(const struct encoding *encoding, uint8_t number)
{
	return bit_of(encoding->rex ? number : number & 3);
}

static uint32_t clobbers_by_letter(const struct encoding *encoding, char letter)
{
	uint32_t reg = bit_of(encoding->reg), rm = encoding->mode == 3 ? bit_of(encoding->rm) : 0;
	uint32_t byte_rm = rm ? bit_of_byte(encoding, encoding->rm) : 0;

	switch (letter) {
	case 'r':
		return reg;
	case 'm':
		return rm;
	case 'x':
		return reg | rm;
	case 'o':
		return bit_of(encoding->rm) | (encoding->opcode >> 3 == 0x90 >> 3 ? RAX : 0);
	case 'R':
		return bit_of_byte(encoding, encoding->reg);
	case 'M':
		return byte_rm;
	case 'X':
		return bit_of_byte(encoding, encoding->reg) | byte_rm;
	case 'O':
		return bit_of_byte(encoding, encoding->rm);
	case 'a':
		return RAX;
	case 'c':
		return RCX;
	case 'd':
		return RDX;
	case 's':
		return RAX | RCX | RSI | RDI;
	case 'i':
		return RAX | RCX | RDX | (encoding->opcode == 0xa2 ? RBX : 0);
	case 'e':
		return rm | RAX | RDX;
	case 'f':
		return encoding->repeat ? reg : 0;
	default:
		return 0;
	}
}

static uint32_t plain_clobbers(const struct encoding *encoding)
{
	uint8_t opcode = encoding->opcode, operation = encoding->reg & 7;

	if ((opcode & 0xfc) == 0x80 && operation == 7) /* cmp */
		return 0;
	if ((opcode | 1) == 0xf7 && operation != 2 && operation != 3) /* test, mul and div */
		return operation < 2 ? 0 : RAX | RDX;
	if (opcode == 0xff && operation >= 2) /* call, jmp and push */
		return 0;
	return clobbers_by_letter(encoding, plain_writes[opcode]);
}

static uint32_t escaped_clobbers(const struct encoding *encoding)
{
	uint8_t opcode = encoding->opcode;
	char letter = escaped_writes[opcode];

	if (encoding->is_vector && (opcode >> 4 == 4 || opcode >> 4 == 9)) /* mask registers */
		letter = opcode == 0x93 ? 'r' : '.';
	else if (encoding->repeat == 0xf3 && opcode == 0x7e && encoding->map == MAP_0F) /* movq */
		letter = '.';
	else if (encoding->repeat == 0xf3 && (opcode == 0xae || opcode == 0x1e))
		letter = (encoding->reg & 7) < 2 ? 'm' : '.'; /* rdfsbase and rdssp */
	else if (opcode == 0xba && (encoding->reg & 7) == 4) /* bt */
		letter = '.';
	return clobbers_by_letter(encoding, letter);
}

static uint32_t clobbers_of(const struct encoding *encoding)
{
	uint8_t opcode = encoding->opcode;

	switch (encoding->map) {
	case MAP_PLAIN:
		return plain_clobbers(encoding);
	case MAP_0F:
	case MAP_HALF_FLOAT:
		return escaped_clobbers(encoding);
	case MAP_0F38: /* movbe, crc32, and bit manipulation, some of which writes vvvv */
		if (opcode < 0xf0 || (opcode == 0xf1 && !encoding->repeat))
			return 0;
		return (opcode == 0xf3 ? 0 : bit_of(encoding->reg)) |
		       (encoding->is_vector && (opcode == 0xf3 || opcode == 0xf6) ?
				bit_of(encoding->vvvv) :
				0);
	case MAP_0F3A: /* extractions, string comparisons and rorx */
		if ((opcode & 0xfc) == 0x14)
			return clobbers_by_letter(encoding, 'm');
		if ((opcode & 0xfc) == 0x60)
			return RCX;
		return opcode == 0xf0 ? bit_of(encoding->reg) : 0;
	default:
		return 0;
	}
}

static enum instruction_flow plain_flow(const struct encoding *encoding)
{
	uint8_t opcode = encoding->opcode;

	if (opcode >> 4 == 7 || (opcode & 0xfc) == 0xe0)
		return FLOW_BRANCH;
	switch (opcode) {
	case 0x90:
		return encoding->rm || encoding->repeat ? FLOW_NEXT : FLOW_PADDING;
	case 0xc3:
		return FLOW_RETURN;
	case 0xcc:
	case 0xf4:
		return FLOW_TRAP;
	case 0xe8:
		return FLOW_CALL;
	case 0xe9:
	case 0xeb:
		return FLOW_JUMP;
	case 0xff:
		if ((encoding->reg & 7) == 2)
			return FLOW_CALL_INDIRECT;
		return (encoding->reg & 7) == 4 ? FLOW_JUMP_INDIRECT : FLOW_NEXT;
	default:
		return FLOW_NEXT;
	}
}

static enum instruction_flow flow_of(const struct encoding *encoding)
{
	uint8_t opcode = encoding->opcode;

	if (encoding->map == MAP_PLAIN)
		return plain_flow(encoding);
	if (encoding->map != MAP_0F || encoding->is_vector)
		return FLOW_NEXT;
	if (opcode >> 4 == 8)
		return FLOW_BRANCH;
	if (opcode == 0x0b || opcode == 0xb9)
		return FLOW_TRAP;
	if (opcode == 0x05)
		return FLOW_SYSCALL;
	return opcode == 0x1f ? FLOW_PADDING : FLOW_NEXT;
}

static void add_push(struct instruction *instruction, uint8_t reg)
{
	instruction_add_effect(instruction, EFFECT_STORE, reg, SP, -8);
	instruction_add_effect(instruction, EFFECT_SET, SP, SP, -8);
}

static void add_pop(struct instruction *instruction, uint8_t reg)
{
	if (reg != INSTRUCTION_NO_REG)
		instruction_add_effect(instruction, EFFECT_LOAD, reg, SP, 0);
	if (reg != SP)
		instruction_add_effect(instruction, EFFECT_SET, SP, SP, 8);
}

static void add_stack_effects(const struct encoding *encoding, struct instruction *instruction)
{
	uint8_t opcode = encoding->opcode, rm = dwarf_number(encoding->rm);
	uint8_t operand = encoding->mode == 3 ? rm : INSTRUCTION_NO_REG;

	if ((opcode & 0xf8) == 0x50) {
		add_push(instruction, rm);
	} else if ((opcode & 0xf8) == 0x58) {
		add_pop(instruction, rm);
	} else if (opcode == 0x68 || opcode == 0x6a || opcode == 0x9c ||
		   (opcode == 0xff && (encoding->reg & 7) == 6)) {
		add_push(instruction, operand);
	} else if (opcode == 0x8f || opcode == 0x9d) {
		add_pop(instruction, operand);
	} else if (opcode == 0xc9) {
		instruction_add_effect(instruction, EFFECT_SET, SP, UNWIND_REG_FP, 0);
		add_pop(instruction, UNWIND_REG_FP);
	}
}

/* mov, lea, add and sub, on whole registers. */
static void add_move_effects(const struct encoding *encoding, struct instruction *instruction)
{
	uint8_t opcode = encoding->opcode, operation = encoding->reg & 7;
	uint8_t reg = dwarf_number(encoding->reg), rm = dwarf_number(encoding->rm);
	int64_t addend = operation ? -(int64_t)(int32_t)encoding->immediate : encoding->immediate;

	if (encoding->has_plain_address && opcode == 0x89)
		instruction_add_effect(instruction, EFFECT_STORE, reg, rm, encoding->displacement);
	else if (encoding->has_plain_address && (opcode == 0x8b || opcode == 0x8d))
		instruction_add_effect(instruction, opcode == 0x8b ? EFFECT_LOAD : EFFECT_SET, reg,
				       rm, encoding->displacement);
	else if (encoding->mode == 3 && opcode == 0x89)
		instruction_add_effect(instruction, EFFECT_SET, rm, reg, 0);
	else if (encoding->mode == 3 && opcode == 0x8b)
		instruction_add_effect(instruction, EFFECT_SET, reg, rm, 0);
	else if (encoding->mode == 3 && (opcode == 0x81 || opcode == 0x83) &&
		 (operation == 0 || operation == 5) && addend == (int32_t)addend)
		instruction_add_effect(instruction, EFFECT_SET, rm, rm, (int32_t)addend);
}

static void add_effects(const struct encoding *encoding, struct instruction *instruction)
{
	uint8_t opcode = encoding->opcode;

	add_stack_effects(encoding, instruction);
	if (encoding->rex & REX_W)
		add_move_effects(encoding, instruction);
	if (opcode == 0xb0 || (opcode & 0xf8) == 0xb8 || (opcode == 0xc7 && encoding->mode == 3))
		instruction_add_effect(instruction, EFFECT_CONSTANT, dwarf_number(encoding->rm), 0,
				       (int32_t)encoding->immediate);
}

bool instruction_decode(struct reader code, uint64_t address, struct instruction *instruction)
{
	struct encoding encoding;

	if (!encoding_read(code, &encoding))
		return false;
	*instruction = (struct instruction){ .size = encoding.size, .flow = flow_of(&encoding) };
	instruction->target = address + instruction->size + encoding.immediate;
	if (instruction->flow == FLOW_BRANCH && (encoding.opcode & 0x0e) == 4)
		instruction->condition = encoding.opcode & 1 ? CONDITION_NOT_ZERO : CONDITION_ZERO;
	if (encoding.map == MAP_PLAIN)
		add_effects(&encoding, instruction);
	if (instruction->flow == FLOW_SYSCALL)
		instruction->clobbers = RAX | RCX | R11;
	else if (instruction_is_call(instruction))
		instruction->clobbers = INSTRUCTION_CALL_CLOBBERS;
	else if (!instruction->effect_count && instruction->flow != FLOW_PADDING)
		instruction->clobbers = clobbers_of(&encoding);
	return true;
}

#endif
