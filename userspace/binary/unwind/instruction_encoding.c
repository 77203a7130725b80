/* Zydis cannot be linked statically on Debian, and Capstone's tables cost megabytes at start. */
#include "binary/unwind/instruction_encoding.h"

#include "base/macros.h"

#define LONGEST_INSTRUCTION 15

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

bool encoding_read(struct reader code, struct encoding *encoding)
{
	*encoding = (struct encoding){ 0 };
	code = reader_slice(&code, MIN(reader_left(&code), LONGEST_INSTRUCTION));
	read_opcode(&code, encoding);
	if (!read_operands(&code, encoding) || is_implausible(encoding))
		return false;
	encoding->size = code.position;
	return true;
}
