/* What a walk of V8's frames keeps between its steps. */
#pragma once

#include "bpf/runtime/site.h"

#define V8_KNOWN_MAPS 16
#define V8_PENDING_STRINGS 32

/* The compiled code that holds a pc. Pointers to objects keep their tags. */
struct v8_code {
	__u64 object, start, data, positions;
	__u64 shared, stamp, literals, inlined; /* if it is optimized */
	__u32 kind, size;
};

/* A reader of numbers with seven bits to a byte, and a search through what they add up to. */
struct v8_table {
	__u64 at, end, number;
	__s64 wanted, offset;
	__u64 position;
	__u64 bytecodes;
	__u64 last[3]; /* the bytes that were read last */
	__u32 shift;
	bool awaits_position, is_found;
};

struct v8_walk {
	__u64 seed; /* of the thread, as each of them numbers its own scripts and compilations */
	__s64 fuel, first_fuel, string_steps;
	__u64 known_maps[V8_KNOWN_MAPS]; /* of this sample, each with its type in the upper bits */
	__u64 interpreter; /* the pc of the last frame that proved to be interpreted */
	__u64 foreign_page; /* the number of the last that proved not to be of V8's heap */

	/* The registers of the sample. */
	__u64 leaf_fp, link, function, bytecode, bytecode_offset;
	__u8 signature_bits;

	struct native_frame frame;
	bool is_beyond; /* the native walk's end, so nothing is known of its rows */
	__u64 slots[V8_OFFSET_SLOT / 8];
	__u64 place; /* in the instruction that the frame is at */
	__u64 cursor, searched; /* of a search through code, and of one through the stack */
	struct v8_code code;
	struct v8_table table;
	struct runtime_site site;

	/* The function that was read last. */
	__u64 shared, script, script_key;
	__s32 start; /* in its script */
	__u32 line;
	bool is_partial; /* it lacks something that a later sample may get */

	/* A string that is being taken apart, and the piece that was found. */
	__u64 strings[V8_PENDING_STRINGS];
	__u32 string_count, skipped, length;
	__u64 characters, width;
	bool is_external; /* so the collector does not move it */
	bool has_zeros; /* so it may be no text */
	__u64 counted, uncounted; /* in bytes, of a source */
	__u32 used, room;
	__u8 pieces[MAX_FUNCTION_NAME + 2 * MAX_FUNCTION_TEXT];
};
