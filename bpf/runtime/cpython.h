/* What a walk must know about CPython: the layout of its structs, and its trampolines. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

/* A walk reads at most this much from the start of a thread's state, a frame or an object. */
#define CPYTHON_BLOCK_SIZE 256

/* Offsets. Those of one struct share a line, and are 0 where a version has no such field. */
struct cpython_offsets {
	__u16 interpreters; /* _PyRuntimeState */
	__u16 next_interpreter, threads, gil; /* PyInterpreterState */
	__u16 next_thread, interpreter, frame, thread_id; /* PyThreadState */
	__u16 caller, code, instruction, owner, copy_index; /* a frame */
	__u16 file, name, lines, first_line, bytecode, copies; /* PyCodeObject */
	__u16 bytes_size, bytes_data; /* PyBytesObject */
	__u16 text_state, text_length, text_data; /* PyASCIIObject */
};

struct cpython_layout {
	__u64 loop; /* the address of _PyEval_EvalFrameDefault, less that of _PyRuntime */
	struct cpython_offsets at;
	__u8 minor; /* of version 3 */
	__u8 text_shift; /* of the bit fields kind, compact and ascii in a text's state */
	__u16 thread_size, frame_size, code_size; /* up to the last field that is read */
};

/*
 * The trampolines of `python -X perf` on x86-64. The early ones keep no frame pointer. They are
 * sub $8,%rsp; call *%rcx; add $8,%rsp; ret. These are the bytes from each of the first three on.
 */
#define CPYTHON_TRAMPOLINE_START 0x8348d1ff08ec8348ULL
#define CPYTHON_TRAMPOLINE_CALL (CPYTHON_TRAMPOLINE_RETURN << 16 | 0xd1ff)
#define CPYTHON_TRAMPOLINE_RETURN 0xc308c48348ULL

static inline __attribute__((always_inline)) __u32 cpython_edge_frame_size(__u64 code, bool exact)
{
	if ((code & 0xffffffffff) == CPYTHON_TRAMPOLINE_RETURN ||
	    (exact && (code & 0xffffffffffffff) == CPYTHON_TRAMPOLINE_CALL))
		return 16;
	return exact && code == CPYTHON_TRAMPOLINE_START ? 8 : 0;
}
