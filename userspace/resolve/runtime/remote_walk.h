/* BPF's walk of an interpreter's frames, run in a worker for a thread that is blocked. */
#pragma once

#include "base/buffer.h"
#include "bpf/runtime/records.h"
#include "resolve/runtime/remote.h"

struct remote_thread {
	struct runtime_table table;
	struct unwind_state state; /* of its leaf */
	uint64_t data_end, thread_pointer, futex;
	uint64_t seed; /* as in struct runtime_walk */
	pid_t pid;
	bool lines;
};

struct remote_outcome {
	enum runtime_fault fault;
	uint64_t lock; /* the address of the runtime's own lock that it waits for, or 0 */
};

/* Appends the records that BPF would send, padded to 8 bytes: the functions, then the frames. */
struct remote_outcome remote_walk(struct remote *remote, const struct remote_thread *thread,
				  struct buffer *records);
