/* One distinct stack of one process, tied to the mappings of its time but not yet named. */
#pragma once

#include "base/array.h"
#include "resolve/stack/location.h"
#include "resolve/stack/runtime_stack.h"
#include "resolve/stack/sample_labels.h"

/* Anybody may read it. Only trace.c writes it. */
struct trace {
	unsigned int references;
	uint32_t generation;
	struct sampled_process *sampled;
	struct sample_labels *labels;
	uint64_t time; /* when it was last sent */

	ARRAY(struct location) frames; /* leaf first: the kernel's, then the user's */
	uint16_t kernel_depth;
	uint8_t end; /* enum stack_end */
	uint16_t flags; /* of enum stack_flag */
	bool trimmed, was_deferred;
	bool spoiled; /* its walk was cut short by something that may pass */

	struct runtime_stack *runtime; /* the frames of its interpreter, or NULL */
	ARRAY(uint32_t) stack_pointers; /* of the user frames, if it has those or may get them */
	uint8_t runtime_kind, runtime_fault; /* of the enums with those names */
	bool awaits_runtime;

	uint8_t condition_offset;
	uint64_t futex;
	struct binding *futex_file; /* the file whose data may hold the futex, or NULL */
};

/* A trace with the record's frames, which are not bound yet. NULL if memory ran out. */
struct trace *trace_new(struct sampled_process *sampled, const struct stack_record *record);
struct trace *trace_hold(struct trace *trace);
void trace_drop(struct trace *trace);

void trace_note_sent(struct trace *trace, uint64_t time);

/* Binds the user frames, once the process has the mappings of `time`. Tells if any is JIT code. */
bool trace_bind(struct trace *trace, struct binding_set *bindings, uint64_t time);

/* These go on with a walk that BPF left at STACK_PENDING. The first returns 0 or -ENOMEM. */
int trace_add_frame(struct trace *trace, struct binding_set *bindings, struct backing *backing,
		    uint64_t frame);
void trace_mark_last_exact(struct trace *trace);
void trace_set_condition_offset(struct trace *trace, uint8_t offset);
void trace_end_walk(struct trace *trace, enum stack_end end, bool is_spoiled);

/*
 * If the last frame is in a run of its runtime's frames, marks it so and moves `state` to the stub
 * at the end of that run. Returns STACK_GOES_ON, or why the run has no such end.
 */
enum stack_end trace_pass_run(struct trace *trace, struct unwind_state *state);

/*
 * The trace takes over the stack. NULL, with no fault, means that there was no memory for it.
 * `lock` is the runtime's own that the thread waits for, or 0.
 */
void trace_set_runtime(struct trace *trace, struct runtime_stack *stack, enum runtime_fault fault,
		       uint64_t lock);
void trace_await_runtime(struct trace *trace, bool awaits);

/* Of the next user frame that has none. Only its lower half is kept. */
void trace_add_stack_pointer(struct trace *trace, uint64_t pointer);

static inline struct process *trace_process(const struct trace *trace)
{
	return sampled_process_get(trace->sampled);
}

static inline const struct location *trace_last(const struct trace *trace)
{
	return &trace->frames.items[trace->frames.count - 1];
}

static inline size_t trace_user_depth(const struct trace *trace)
{
	return trace->frames.count - trace->kernel_depth;
}

/* Whether the kernel may have counted samples of other code under it. */
bool trace_is_doubtful(const struct trace *trace);

/* Roughly, in bytes. */
size_t trace_size(const struct trace *trace);

/* Whether its walk has ended and its mappings and files have been read, or given up. */
bool trace_is_settled(const struct trace *trace);

/*
 * Gives a settled trace its final frames and end, by what the indexes now tell. With
 * `frame_pointers_only`, BPF has walked it with no rows. `runs` is the interpreter of its process
 * if that has its frames in runs and can be walked, and else NULL.
 */
void trace_trim(struct trace *trace, bool frame_pointers_only,
		const struct runtime_interpreter *runs);
