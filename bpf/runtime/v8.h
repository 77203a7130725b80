/* What a walk must know about V8, the engine of node: the layout of its objects. */
#pragma once

#include <linux/types.h>

/* These are the same in each release so far. v8_layout.c refuses one that says otherwise. */
#define V8_MAP_TYPE 12
#define V8_ARRAY_LENGTH 8
#define V8_ARRAY_DATA 16
#define V8_STRING_LENGTH 12
#define V8_STRING_DATA 16 /* its characters, its first part, or the string that it refers to */
#define V8_STRING_MORE 24 /* its second part, its offset, or its characters outside the heap */
#define V8_SCRIPT_SOURCE 8
#define V8_SCRIPT_NAME 16
#define V8_SCRIPT_LINES_BEFORE 24
#define V8_SCRIPT_ID 64
#define V8_DEBUG_INFO_SCRIPT 24
#define V8_SHARED_DATA 8
#define V8_SCOPE_FLAGS 8
#define V8_SCOPE_LOCALS 24

/* The bits of a string's type. */
#define V8_FIRST_NON_STRING 128
#define V8_STRING_FORM 7
#define V8_ONE_BYTE 8
#define V8_UNCACHED 16

enum v8_string_form {
	V8_SEQUENTIAL,
	V8_JOINED,
	V8_EXTERNAL,
	V8_SLICED,
	V8_THIN = 5,
};

/* How far below a frame pointer these lie. A frame of V8's own has a mark in place of a context. */
#define V8_CONTEXT_SLOT 8
#define V8_FUNCTION_SLOT 16
#define V8_ARGUMENTS_SLOT 24
#define V8_BYTECODE_SLOT 32
#define V8_OFFSET_SLOT 40

/* Code that is not JavaScript has one of these in place of its first line. */
enum v8_stub {
	V8_REGEXP,
	V8_WASM,
};

/* The offsets of one object share a line. */
struct v8_layout {
	struct v8_types {
		__u16 first_function, last_function;
		__u16 shared, script, debug_info, scope, bytecode, code, instructions;
		__u16 bytes, own_bytes; /* ByteArray, and the TrustedByteArray of later releases */
	} types;
	__u16 shared; /* JSFunction */
	__u16 name, script, literal_id; /* SharedFunctionInfo */
	__u16 url; /* Script */
	__u16 local_names; /* ScopeInfo */
	__u16 bytecode_positions, bytecodes; /* BytecodeArray */
	__u16 instructions; /* InstructionStream, or Code where that holds its instructions itself
			     */
	__u16 code_data, code_positions, code_start, code_flags, code_size; /* Code */
	__u16 literals, optimization_id, optimized, inlined; /* DeoptimizationData */

	__u16 regexp_kind, baseline_kind; /* of code. Those above baseline's are optimized. */
	__u16 wasm_frame;
	__u16 position_flags; /* how many bits precede a step in a table of positions */
	__u16 safepoint_count; /* in the header of Maglev's table */
	__u16 bytecode_count;
	__s32 bytecode_sizes; /* three tables of so many bytes, from the root; or 0 */
};
