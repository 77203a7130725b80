/* What BPF and user space exchange about the frames that an interpreter keeps for itself. */
#pragma once

#include "bpf/records.h"
#include "bpf/runtime/cpython.h"
#include "bpf/runtime/hotspot.h"
#include "bpf/runtime/v8.h"

#define MAX_RUNTIME_FRAMES 1024
#define MAX_RUNTIME_TABLES 4096

/* In bytes. */
#define MAX_FUNCTION_NAME 512
#define MAX_FUNCTION_TEXT 1024
#define MAX_FUNCTION_LINES 32768
#define MAX_FOLDER_PATH 1024

enum runtime_kind {
	RUNTIME_PYTHON,
	RUNTIME_JAVA,
	RUNTIME_JS,
	RUNTIME_KIND_COUNT,
};

/* Why a thread's runtime frames, or the name of one, are missing. */
enum runtime_fault {
	RUNTIME_NOT_WALKED,
	RUNTIME_NO_FAULT,
	RUNTIME_NO_THREAD,
	RUNTIME_MANY_THREADS,
	RUNTIME_UNREADABLE,
	RUNTIME_DAMAGED,
	RUNTIME_TOO_DEEP, /* the innermost frames are kept */
	RUNTIME_LONG_NAME,
	RUNTIME_NO_ROOM,
	RUNTIME_LONG_CODE,
	RUNTIME_NO_CODE, /* the frames are kept, but not those that are inlined */

	/* Only user space finds these. */
	RUNTIME_UNKNOWN_VERSION,
	RUNTIME_COMPRESSED,
	RUNTIME_NOT_EXPORTED,
	RUNTIME_DENIED,
	RUNTIME_SLOW,
	RUNTIME_UNPLACED,
	RUNTIME_ELSEWHERE,
	RUNTIME_NEW_CODE,
	RUNTIME_WOKE,
	RUNTIME_FAULT_COUNT,
};

/*
 * Where a process has its interpreter, and how that is laid out. BPF looks for one by the process's
 * program_layout(), which its forks share. Failing that, it looks by its executable, which tells
 * where the interpreter of a new process will be. Such a table is a guess: if it is wrong, the walk
 * finds no thread.
 */
struct runtime_table {
	__u64 offset; /* of the interpreter's state, from the end of the executable's data */
	__u32 pointer; /* if not 0, the offset is from the pointer this far below that end */
	__u32 kind;
	union {
		struct cpython_layout python;
		struct hotspot_layout java;
		struct v8_layout v8;
	};
};

/* The key of a table that goes before those two, for a fork that has loaded its own interpreter. */
static inline __u64 runtime_own_key(__u64 layout, __u32 pid)
{
	return hash_add(layout, pid);
}

struct runtime_frame {
	__u64 function; /* its id, or an enum runtime_fault */
	__u32 position; /* in its bytecode, in bytes, or 0 without --lines. A stub's is its pc. */
	__u32 anchor; /* even if the same native frame runs its caller too: its pc, or 0 */
};

/*
 * An odd anchor is the lower half of an address in the native frame that runs the function. This
 * one says only that it has a native frame to itself.
 */
#define ANCHOR_UNKNOWN 1

/*
 * Where each native frame is a function's own, the address is its frame pointer. With this bit it
 * is the stack pointer, of code that was interrupted and may have no frame.
 */
#define ANCHOR_AT_SP 2

/*
 * Goes ahead of the stack record with the same CPU and time. It is followed by the frames, leaf
 * first, the lower half of each native user frame's stack pointer, and the names of the working
 * folder and each one above.
 *
 * A runtime that compiles has its frames on the native stack, in runs between the native ones. It
 * tells where its code is, and a frame's pc counts from there. Each run ends in a stub that keeps a
 * frame pointer, which is its anchor. If the last one has no anchor, `end` says why.
 */
struct runtime_record {
	__u32 type, cpu;
	__u64 time;
	__u64 code_start;
	__u32 code_size;
	__u32 guessed_sp; /* if not 0, the frames from there on were found by a search */
	__u16 depth, native_depth, folder_size;
	__u8 kind, end;
};

#define RUNTIME_FRAME_WORDS (sizeof(struct runtime_frame) / 4)
#define MAX_RUNTIME_TAIL \
	(4 * (RUNTIME_FRAME_WORDS * MAX_RUNTIME_FRAMES + MAX_USER_FRAMES) + MAX_FOLDER_PATH)

static inline __u64 runtime_record_tail(const struct runtime_record *record)
{
	return 4 * (RUNTIME_FRAME_WORDS * record->depth + record->native_depth) +
	       record->folder_size;
}

/* In place of a width: each piece begins with 16 bits, twice its size plus its width less 1. */
#define TEXT_IN_PIECES 3

/* A text has `size` bytes, and `width` of them for each character, or 0 if it is UTF-8. */
struct function_text {
	__u16 size, width;
};

enum {
	FUNCTION_NAME,
	FUNCTION_FILE, /* or its class */
	FUNCTION_SIGNATURE,
	FUNCTION_SOURCE, /* the file of a class */
	FUNCTION_TEXTS,
};

/* An id is a hash of the process and of all that the function is known by, never an address. */
struct function_facts {
	__u64 id;
	__u32 pid, first_line;
	struct function_text texts[FUNCTION_TEXTS], lines;
	__u8 kind, version;
	__u8 is_stub; /* it is the runtime's own code, not the program's */
};

/* Is sent before the first frame of that function since the last drain. */
struct function_record {
	__u32 type, room;
	struct function_facts facts;
	__u8 data[]; /* `room` bytes for each text, then the table of lines or the start of it */
};

#define FUNCTION_RECORD_SIZE(room, lines) \
	(sizeof(struct function_record) + (__u64)FUNCTION_TEXTS * (room) + (lines))
