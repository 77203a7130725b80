/*
 * Gives traces the frames of their interpreters. BPF sends most. Those of a thread that was waiting
 * before BPF could walk them are read by a worker, for as long as that thread goes on waiting.
 */
#pragma once

#include "resolve/runtime/interpreters.h"
#include "resolve/stack/trace.h"

struct runtime_frames;

/* Returns NULL if memory ran out. */
struct runtime_frames *runtime_frames_new(struct worker_pool *pool,
					  struct interpreter_set *interpreters, bool lines);

/* Stop the pool and drop all other references to traces first. */
void runtime_frames_free(struct runtime_frames *frames);

/* Keeps a function, or frames until the stack that they belong to comes. */
void runtime_frames_add_record(struct runtime_frames *frames, const void *data, size_t size);

/* Call it for each new trace with user frames. */
void runtime_frames_attach(struct runtime_frames *frames, struct trace *trace,
			   const struct stack_record *record);

/*
 * Call it when stacks have been taken in, and when the worker pool has dispatched. Returns whether
 * some trace has ceased to await its frames.
 */
bool runtime_frames_advance(struct runtime_frames *frames);

void runtime_frames_end_drain(struct runtime_frames *frames);

/* Whether the trace lacks frames that could be had by now. */
bool runtime_frames_were_missed(const struct runtime_frames *frames, const struct trace *trace);
