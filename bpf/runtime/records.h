/* What BPF and user space exchange about the frames that an interpreter keeps for itself. */
#pragma once

#include "bpf/records.h"
#include "bpf/runtime/cpython.h"

#define MAX_RUNTIME_FRAMES 1024
#define MAX_RUNTIME_TABLES 4096

/* In bytes. */
#define MAX_FUNCTION_NAME 512
#define MAX_FUNCTION_FILE 1024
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

	/* Only user space finds these. */
	RUNTIME_UNKNOWN_VERSION,
	RUNTIME_NOT_EXPORTED,
	RUNTIME_DENIED,
	RUNTIME_SLOW,
	RUNTIME_UNPLACED,
	RUNTIME_ELSEWHERE,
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
	__u32 pointer; /* if not 0, the offset is from the pointer that lies this far below that end
			*/
	__u32 kind;
	struct cpython_layout python;
};

/* The key of a table that goes before those two, for a fork that has loaded its own interpreter. */
static inline __u64 runtime_own_key(__u64 layout, __u32 pid)
{
	return hash_add(layout, pid);
}

struct runtime_frame {
	__u64 function; /* its id, or an enum runtime_fault */
	__u32 position; /* in its bytecode, in bytes; 0 without --lines */
	__u32 anchor; /* 0 if the same native frame runs its caller too */
};

/*
 * Any other anchor is the lower half of an address in the native frame that runs the function. This
 * one says only that it has a native frame to itself.
 */
#define ANCHOR_UNKNOWN 1

/*
 * Goes ahead of the stack record with the same CPU and time. It is followed by the frames, leaf
 * first, the lower half of each native user frame's stack pointer, and the names of the working
 * folder and each one above.
 */
struct runtime_record {
	__u32 type, cpu;
	__u64 time;
	__u16 depth, native_depth, folder_size;
	__u8 kind, unused;
};

#define RUNTIME_FRAME_WORDS (sizeof(struct runtime_frame) / 4)
#define MAX_RUNTIME_TAIL \
	(4 * (RUNTIME_FRAME_WORDS * MAX_RUNTIME_FRAMES + MAX_USER_FRAMES) + MAX_FOLDER_PATH)

static inline __u64 runtime_record_tail(const struct runtime_record *record)
{
	return 4 * (RUNTIME_FRAME_WORDS * record->depth + record->native_depth) +
	       record->folder_size;
}

/* A text has `size` bytes, and `width` of them for each character. */
struct function_text {
	__u16 size, width;
};

/* An id is a hash of the process and of all that the function is known by, never an address. */
struct function_facts {
	__u64 id;
	__u32 pid, first_line;
	struct function_text name, file, lines;
	__u8 kind, version;
};

/* Is sent before the first frame of that function since the last drain. */
struct function_record {
	__u32 type, unused;
	struct function_facts facts;
	__u8 name[MAX_FUNCTION_NAME], file[MAX_FUNCTION_FILE];
	__u8 lines[]; /* the runtime's table of lines, or the start of it */
};
