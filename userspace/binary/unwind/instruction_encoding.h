/* The fields of an x86-64 instruction, before any meaning is given to them. */
#pragma once

#include "base/reader.h"

#define REX_W 8
#define REX_R 4
#define REX_X 2
#define REX_B 1

enum map {
	MAP_PLAIN,
	MAP_0F,
	MAP_0F38,
	MAP_0F3A,
	MAP_HALF_FLOAT = 5,
	MAP_HALF_FLOAT_38
};

struct encoding {
	uint8_t size, map, opcode, rex, repeat;
	bool is_vector, is_16_bits, is_address_odd;
	uint8_t mode, reg, rm, vvvv; /* registers as the processor numbers them */
	bool has_plain_address; /* rm + displacement, and nothing else */
	int32_t displacement;
	int64_t immediate;
};

/* False for bytes that no ordinary program executes. */
bool encoding_read(struct reader code, struct encoding *encoding);
