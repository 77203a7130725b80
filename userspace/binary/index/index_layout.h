/*
 * The bytes of an index: a header, then tables of fixed-size items, in the host's byte order.
 *
 * Most tables give each item an address, in ascending order. These take two bytes each: a distance
 * from the first address of a block of items. A search reads the blocks, which are few enough to
 * stay in the CPU's cache, and then one block's distances.
 */
#pragma once

#include <stdint.h>

#include "binary/index/index.h"
#include "bpf/unwind_rule.h"

#define INDEX_MAGIC 0x7864697066727063ULL

/* Raise it whenever the same file would get another index, so that cached ones are rebuilt. */
#define INDEX_VERSION 12

#define INDEX_ALIGNMENT 8
#define INDEX_BLOCK_ITEMS 128
#define INDEX_MAX_SEGMENTS 256
#define INDEX_NO_CALLER UINT32_MAX

enum index_table_id {
	INDEX_SEGMENTS, /* struct index_segment */
	INDEX_RULES, /* struct unwind_rule */
	INDEX_ROWS, /* by address: a position in INDEX_RULES */
	INDEX_ENTRIES, /* by address: a size */
	INDEX_NAMES, /* strings */
	INDEX_FUNCTIONS, /* by address: struct index_piece, of an offset in INDEX_NAMES */
	INDEX_DATA, /* likewise */
	INDEX_JUMPERS, /* likewise */
	INDEX_TEXTS, /* strings */
	INDEX_PLACES, /* struct index_place */
	INDEX_LINES, /* by address: struct index_piece, of a position in INDEX_PLACES */
	INDEX_INLINES, /* likewise, for the innermost inlined call */
	INDEX_FIRST_LINES, /* by address: struct index_piece, of the function's first line */
	INDEX_TABLE_COUNT,
};

/* Offsets are from the start of the index. */
struct index_table {
	uint32_t items, count;
	uint32_t distances;
	uint32_t blocks, block_count;
};

struct index_block {
	uint64_t address;
	uint32_t first, count;
};

struct index_header {
	uint64_t magic;
	uint32_t version, size;
	uint32_t name_sources, unwind_sources, flaws;
	char build_id[ELF_BUILD_ID_SIZE];
	struct index_table tables[INDEX_TABLE_COUNT];
};

struct index_segment {
	uint64_t file_offset, size, address;
};

/* A range, or what is left of it after a range nested in it. It starts `lead` bytes earlier. */
struct index_piece {
	uint32_t value, size, lead;
};

/* A line of source. For an inlined call: where `function` was called, inside the call `caller`. */
struct index_place {
	uint32_t source, line;
	uint32_t function, first_line, caller;
};

static inline size_t index_item_size(enum index_table_id id)
{
	switch (id) {
	case INDEX_SEGMENTS:
		return sizeof(struct index_segment);
	case INDEX_RULES:
		return sizeof(struct unwind_rule);
	case INDEX_ROWS:
		return sizeof(uint16_t);
	case INDEX_ENTRIES:
		return sizeof(uint32_t);
	case INDEX_PLACES:
		return sizeof(struct index_place);
	case INDEX_NAMES:
	case INDEX_TEXTS:
		return 1;
	default:
		return sizeof(struct index_piece);
	}
}
