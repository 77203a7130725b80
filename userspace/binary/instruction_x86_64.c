/* Zydis cannot be linked statically on Debian, and Capstone's tables cost megabytes at each start.
 */
#include "binary/instruction.h"

#ifdef UNWIND_X86_64

#define LONGEST_INSTRUCTION 15
#define REX_W 8
#define REX_R 4
#define REX_X 2
#define REX_B 1
#define RAX (1U << 0)
#define RDX (1U << 1)
#define RCX (1U << 2)
#define RBX (1U << 3)
#define RSI (1U << 4)
#define RDI (1U << 5)
#define R11 (1U << 11)
#define SP UNWIND_REG_SP

enum map {
	MAP_PLAIN,
	MAP_0F,
	MAP_0F38,
	MAP_0F3A,
	MAP_HALF_FLOAT = 5,
	MAP_HALF_FLOAT_38
};

struct encoding {
	uint8_t map, opcode, rex, repeat;
	bool is_vector, is_16_bits, is_address_odd;
	uint8_t mode, reg, rm, vvvv; /* registers as the processor numbers them */
	bool has_plain_address; /* rm + displacement, and nothing else */
	int32_t displacement;
	int64_t immediate;
};

/*
 * What follows each opcode, sixteen to a line. m: ModRM; b, z: an immediate of 1, or of 2 or 4
 * bytes; B, Z: ModRM and such an immediate; v: 2 to 8 bytes; o: an address; x: not valid here.
 */
static const char plain_operands[] = "mmmmbzxxmmmmbzxx"
				     "mmmmbzxxmmmmbzxx"
				     "mmmmbzxxmmmmbzxx"
				     "mmmmbzxxmmmmbzxx"
				     "xxxxxxxxxxxxxxxx"
				     "................"
				     "xxxmxxxxzZbBxxxx"
				     "bbbbbbbbbbbbbbbb"
				     "BZxBmmmmmmmmmmmm"
				     "..........x....."
				     "oooo....bz......"
				     "bbbbbbbbvvvvvvvv"
				     "BBx.xxBZx.xx.bxx"
				     "mmmmxxx.mmmmmmmm"
				     "bbbbxxxxzzxbxxxx"
				     "xxxx..mm..xx..mm";
static const char escaped_operands[] = "mmmmx.xxxxx.xm.B"
				       "mmmmmmmmmmmmmmmm"
				       "xxxxxxxxmmmmmmmm"
				       "x.x.xxxxxxxxxxxx"
				       "mmmmmmmmmmmmmmmm"
				       "mmmmmmmmmmmmmmmm"
				       "mmmmmmmmmmmmmmmm"
				       "BBBBmmm.mmmmmmmm"
				       "zzzzzzzzzzzzzzzz"
				       "mmmmmmmmmmmmmmmm"
				       "xx.mBmmmxxxmBmmm"
				       "mmxmxxmmmmBmmmmm"
				       "mmBmBBBm........"
				       "mmmmmmmmmmmmmmmm"
				       "mmmmmmmmmmmmmmmm"
				       "mmmmmmmmmmmmmmmx";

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

/* Returns the first byte that is no prefix. */
static uint8_t read_prefixes(struct reader *code, struct encoding *encoding)
{
	for (;;) {
		uint8_t byte = reader_u8(code);

		if (byte == 0x66)
			encoding->is_16_bits = true;
		else if (byte == 0xf2 || byte == 0xf3)
			encoding->repeat = byte;
		else if (byte == 0x64 || byte == 0x65 || byte == 0x67)
			encoding->is_address_odd = true;
		else if (byte != 0xf0 && (byte & 0xe7) != 0x26 && (byte & 0xf0) != 0x40)
			return byte;
		encoding->rex = (byte & 0xf0) == 0x40 ? byte : 0;
	}
}

/* VEX of two or three bytes, or EVEX. They hold REX's bits inverted. */
static void read_vector_prefix(struct reader *code, uint8_t kind, struct encoding *encoding)
{
	static const uint8_t repeats[] = { 0, 0, 0xf3, 0xf2 };
	uint8_t first = reader_u8(code), last = kind == 0xc5 ? first : reader_u8(code);

	encoding->is_vector = true;
	encoding->map = kind == 0xc5 ? MAP_0F : first & (kind == 0xc4 ? 0x1f : 0x0f);
	encoding->rex = 0x40 | (((first ^ 0xff) >> 5) & (kind == 0xc5 ? REX_R : 7));
	encoding->vvvv = ((last ^ 0xff) >> 3) & 0x0f;
	encoding->repeat = repeats[last & 3];
	if (kind == 0x62)
		reader_bytes(code, 1);
	encoding->opcode = reader_u8(code);
}

static void read_opcode(struct reader *code, struct encoding *encoding)
{
	uint8_t byte = read_prefixes(code, encoding);

	if (byte == 0xc4 || byte == 0xc5 || byte == 0x62) {
		read_vector_prefix(code, byte, encoding);
		return;
	}
	if (byte == 0x0f) {
		encoding->map = MAP_0F;
		byte = reader_u8(code);
		if (byte == 0x38 || byte == 0x3a) {
			encoding->map = byte == 0x38 ? MAP_0F38 : MAP_0F3A;
			byte = reader_u8(code);
		}
	}
	encoding->opcode = byte;
}

static char operands_of(const struct encoding *encoding)
{
	switch (encoding->map) {
	case MAP_PLAIN:
		return (char)(encoding->is_vector ? 'x' : plain_operands[encoding->opcode]);
	case MAP_0F:
		return escaped_operands[encoding->opcode];
	case MAP_0F38:
	case MAP_HALF_FLOAT:
	case MAP_HALF_FLOAT_38:
		return 'm';
	case MAP_0F3A:
		return 'B';
	default:
		return 'x';
	}
}

static int64_t read_signed(struct reader *code, size_t size)
{
	unsigned int unused = 64 - 8 * size;

	return (int64_t)(reader_uint(code, size) << unused) >> unused;
}

static void read_modrm(struct reader *code, struct encoding *encoding)
{
	uint8_t byte = reader_u8(code), base = byte & 7;
	bool is_indexed = false, has_base;

	encoding->mode = byte >> 6;
	encoding->reg = ((byte >> 3) & 7) | (encoding->rex & REX_R ? 8 : 0);
	if (encoding->mode != 3 && base == 4) {
		byte = reader_u8(code);
		base = byte & 7;
		is_indexed = ((byte >> 3) & 7) != 4 || (encoding->rex & REX_X);
	}
	encoding->rm = base | (encoding->rex & REX_B ? 8 : 0);
	if (encoding->mode == 3)
		return;
	has_base = encoding->mode || base != 5;
	if (encoding->mode || !has_base)
		encoding->displacement = (int32_t)read_signed(code, encoding->mode == 1 ? 1 : 4);
	encoding->has_plain_address = has_base && !is_indexed && !encoding->is_address_odd;
}

static bool read_operands(struct reader *code, struct encoding *encoding)
{
	size_t word = encoding->is_16_bits && !(encoding->rex & REX_W) ? 2 : 4, size = 0;
	char operands = operands_of(encoding);

	if (operands == 'm' || operands == 'B' || operands == 'Z')
		read_modrm(code, encoding);
	else
		encoding->rm = (encoding->opcode & 7) | (encoding->rex & REX_B ? 8 : 0);
	/* Of this group, test alone has an immediate. */
	if (encoding->map == MAP_PLAIN && (encoding->opcode | 1) == 0xf7 && (encoding->reg & 7) < 2)
		operands = encoding->opcode == 0xf6 ? 'B' : 'Z';
	if (operands == 'b' || operands == 'B')
		size = 1;
	else if (operands == 'z' || operands == 'Z')
		size = word;
	else if (operands == 'v')
		size = encoding->rex & REX_W ? 8 : word;
	else if (operands == 'o')
		size = 8;
	if (size)
		encoding->immediate = read_signed(code, size);
	return operands != 'x' && !code->failed;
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

/* Zeros, which are fill; AMD's XOP; and far calls and jumps. */
static bool is_implausible(const struct encoding *encoding)
{
	uint8_t operation = encoding->reg & 7;

	if (encoding->map != MAP_PLAIN)
		return false;
	return (!encoding->opcode && !encoding->mode && !encoding->reg && !encoding->rm &&
		encoding->has_plain_address) ||
	       (encoding->opcode == 0x8f && operation) ||
	       (encoding->opcode == 0xff && operation >= 3 && operation % 2);
}

bool instruction_decode(struct reader code, uint64_t address, struct instruction *instruction)
{
	struct encoding encoding = { 0 };

	if (reader_left(&code) > LONGEST_INSTRUCTION)
		code = reader_slice(&code, LONGEST_INSTRUCTION);
	else
		code = reader_slice(&code, reader_left(&code));
	read_opcode(&code, &encoding);
	if (!read_operands(&code, &encoding) || is_implausible(&encoding))
		return false;
	*instruction = (struct instruction){ .size = code.position, .flow = flow_of(&encoding) };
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
