/* Reads the tables that lead from a place in V8's code to one in the source. */
#pragma once

#include "bpf/runtime/v8_object.h"

/* Wide and ExtraWide come first, and a debugger's forms of them next. Each scales the next one. */
#define V8_PREFIXES 4

#define V8_NO_OFFSET (-2)

/* A position is a word with these two, each one too high. So 0 is the function as a whole. */
#define V8_OFFSET_OF(position) ((__s32)((position) >> 1 & 0x3fffffff) - 1)
#define V8_INLINING_OF(position) ((__u32)((position) >> 31 & 0xffff))

/* Negative if it can't be read. */
RUNTIME_INLINE int v8_byte(struct runtime_walk *walk, struct runtime_window *window, __u64 address)
{
	if (!runtime_load(walk, window, address / 8 * 8, 8, 0, RUNTIME_WINDOW_SIZE / 2))
		return -1;
	return (__u8)runtime_field(window, address % 8);
}

RUNTIME_GLOBAL int v8_open_table(struct runtime_walk *walk, __u64 array, __s32 wanted)
{
	__u32 type = walk ? v8_load(walk, array, V8_ARRAY_DATA) : V8_NO_TYPE;

	if (!walk || (type != walk->table.v8.types.bytes && type != walk->table.v8.types.own_bytes))
		return false;
	walk->v8.table = (struct v8_table){ .at = walk->objects.object + V8_ARRAY_DATA,
					    .wanted = wanted,
					    .offset = -1 };
	walk->v8.table.end = walk->v8.table.at + v8_length(walk);
	return true;
}

RUNTIME_INLINE int v8_next_raw_byte(struct runtime_walk *walk)
{
	struct v8_table *table = &walk->v8.table;
	int byte = table->at < table->end && --walk->v8.fuel >= 0 ?
			   v8_byte(walk, &walk->texts, table->at) :
			   -1;

	table->at += byte >= 0;
	return byte;
}

/* Takes a byte. Returns 1 if that ends a number, and a negative one if there is none. */
RUNTIME_INLINE int v8_next_byte(struct runtime_walk *walk)
{
	struct v8_table *table = &walk->v8.table;
	int byte = v8_next_raw_byte(walk);

	if (byte < 0)
		return byte;
	table->number = (table->shift ? table->number : 0) | (byte & 127ULL) << table->shift % 64;
	table->shift = byte & 128 ? table->shift + 7 : 0;
	return !table->shift;
}

/* Pairs of steps, in the code and in positions. The second has its sign in its lowest bit. */
static long v8_step_position(__u32 index __attribute__((unused)), struct runtime_loop *loop)
{
	struct v8_table *table = &loop->walk->v8.table;
	__s64 step;
	int taken = v8_next_byte(loop->walk);

	if (taken < 0)
		return 1;
	if (!taken)
		return 0;
	table->awaits_position ^= 1;
	if (!table->awaits_position) {
		table->position += table->number >> 1 ^ -(table->number & 1);
		return 0;
	}
	step = (__u32)table->number >> loop->walk->table.v8.position_flags % 8;
	table->is_found = table->offset + step > table->wanted;
	if (table->is_found)
		return 1;
	table->offset += step;
	return 0;
}

/* Leaves the last entry at or before an offset in walk->v8.table. Returns whether that worked. */
RUNTIME_GLOBAL int v8_find_position(struct runtime_walk *walk, __u64 positions, __s32 offset)
{
	struct runtime_loop loop = { walk };

	if (!walk || !v8_open_table(walk, positions, offset))
		return false;
	RUNTIME_LOOP(V8_FUEL, v8_step_position, &loop);
	return walk->v8.table.is_found || walk->v8.table.at == walk->v8.table.end;
}

/* Of the bytecode at an address, with its prefix. 0 if it is not known. */
RUNTIME_GLOBAL int v8_bytecode_size(struct runtime_walk *walk, __u64 address)
{
	int code = walk ? v8_byte(walk, &walk->objects, address) : -1, size;
	__u32 scale = (__u32)code < V8_PREFIXES ? 1 + (code & 1) : 0;

	if (!walk)
		return 0;
	if (scale)
		code = v8_byte(walk, &walk->objects, address + 1);
	if ((__u32)code >= walk->table.v8.bytecode_count)
		return 0;
	address = walk->root + walk->table.v8.bytecode_sizes;
	if (!runtime_load(walk, &walk->frames, address / 8 * 8,
			  3 * walk->table.v8.bytecode_count + 8, 0, 0))
		return 0;
	size = (__u8)runtime_field(&walk->frames,
				   address % 8 + scale * walk->table.v8.bytecode_count + code);
	return size + (scale != 0);
}

/* The size of the prologue, and then that of the machine code for each bytecode. */
static long v8_step_bytecode(__u32 index __attribute__((unused)), struct runtime_loop *loop)
{
	struct v8_table *table = &loop->walk->v8.table;
	int taken = v8_next_byte(loop->walk), size;

	if (taken < 0)
		return 1;
	if (!taken)
		return 0;
	table->position += table->number;
	table->is_found = (__s64)table->position > table->wanted;
	if (table->is_found)
		return 1;
	size = table->offset < 0 ? 1 :
				   v8_bytecode_size(loop->walk, table->bytecodes + table->offset);
	if (!size)
		return 1;
	table->offset += size;
	return 0;
}

/* The offset of the bytecode that some baseline code was made from. That of its prologue is -1. */
RUNTIME_GLOBAL int v8_find_bytecode(struct runtime_walk *walk, __s32 offset)
{
	struct runtime_loop loop = { walk };

	if (!walk || !v8_open_table(walk, walk->v8.code.positions, offset))
		return V8_NO_OFFSET;
	walk->v8.table.bytecodes = walk->v8.code.data - 1 + walk->table.v8.bytecodes;
	RUNTIME_LOOP(V8_FUEL, v8_step_bytecode, &loop);
	return walk->v8.table.is_found ? (int)walk->v8.table.offset : V8_NO_OFFSET;
}
