/*
 * Before V8 14, the compiler Maglev writes no table of positions. But a call after which its code
 * may be deoptimized has a number, and the code's relocations tell the position for each number.
 */
#pragma once

#include "bpf/runtime/v8_tables.h"

#define V8_SAFEPOINTS_HEADER 16
#define V8_RELOCATIONS 16 /* in the header of the instructions */

/* A number of up to four bytes in the table of safepoints. */
RUNTIME_GLOBAL int v8_safepoint_field(struct runtime_walk *walk, __u64 address, __u32 size)
{
	__u64 word;

	if (!walk ||
	    !runtime_load(walk, &walk->texts, address / 8 * 8, 16, 0, RUNTIME_WINDOW_SIZE / 2))
		return -1;
	word = runtime_field(&walk->texts, address % 8);
	word |= runtime_field(&walk->texts, 8) << 8 << (56 - 8 * (address % 8));
	return (int)(word & ((1ULL << 8 * (size % 8)) - 1));
}

/* Each entry begins with a return address, and its number plus 1. The format has their sizes. */
static long v8_step_safepoint(__u32 index __attribute__((unused)), struct runtime_loop *loop)
{
	struct runtime_walk *walk = loop->walk;
	struct v8_table *table = &walk->v8.table;
	__u32 pc_size = table->shift >> 4 & 7, number_size = table->shift >> 7 & 7;
	int pc = v8_safepoint_field(walk, table->at, pc_size);

	if (pc == table->wanted)
		table->number = v8_safepoint_field(walk, table->at + pc_size, number_size);
	table->at += 2 * pc_size + number_size + 1 + (table->shift >> 1 & 7);
	return pc < 0 || pc >= table->wanted || --walk->v8.fuel < 0 ? 1 : 0;
}

/*
 * Relocations are written backwards. Those of one number are four in a row, with kinds that count
 * down: the number, a reason, the inlining and the offset. Each is followed by its step and kind.
 */
static long v8_step_relocation(__u32 index __attribute__((unused)), struct runtime_loop *loop)
{
	struct runtime_walk *walk = loop->walk;
	struct v8_table *table = &walk->v8.table;
	int byte = v8_next_raw_byte(walk);
	__u64 *last = table->last, kind;

	if (byte < 0)
		return 1;
	last[2] = last[2] << 8 | last[1] >> 56;
	last[1] = last[1] << 8 | last[0] >> 56;
	last[0] = last[0] << 8 | byte;
	kind = (__u8)byte;
	if (last[2] << 24 != (__u64)table->wanted << 32 || last[0] >> 48 != kind + 4 ||
	    (last[1] >> 32 & 0xff00ffff) != ((kind + 12) << 24 | (kind + 8)))
		return 0;
	table->position = (__u64)(__u16)(last[1] + 1) << 31 | (((last[0] >> 16) + 1) & 0x3fffffff)
								      << 1;
	return 1;
}

/* Leaves the position of the call that returns to an offset in walk->v8.table, or 0. */
RUNTIME_GLOBAL int v8_find_call_position(struct runtime_walk *walk, __u32 offset)
{
	struct runtime_loop loop = { walk };
	struct v8_table *table;
	__u64 header, array;
	int count;

	if (!walk)
		return 0;
	table = &walk->v8.table;
	header = walk->v8.code.start + walk->v8.code.size;
	*table = (struct v8_table){ .at = header + V8_SAFEPOINTS_HEADER, .wanted = offset };
	header += walk->table.v8.safepoint_count;
	count = v8_safepoint_field(walk, header, 4);
	table->shift = v8_safepoint_field(walk, header + 4, 4);
	if (count > 0 && table->shift % 2)
		RUNTIME_LOOP(runtime_least(count, V8_FUEL), v8_step_safepoint, &loop);
	array = runtime_read_word(walk, walk->v8.code.start - walk->table.v8.instructions +
						V8_RELOCATIONS);
	if ((__s32)table->number > 0 && v8_open_table(walk, array, (__s32)table->number - 1))
		RUNTIME_LOOP(V8_FUEL, v8_step_relocation, &loop);
	return 0;
}
