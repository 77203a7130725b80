/* The walk of each runtime, by the kind in walk->table. walk.h says what its includer defines. */
#pragma once

#include "bpf/runtime/cpython_walk.h"

#if WALKS_JIT_CODE
#include "bpf/runtime/hotspot_walk.h"
#include "bpf/runtime/v8_walk.h"
#endif

#define RUNTIME_IS(walk, wanted) (RUNTIME_IS_LOADED(wanted) && (walk)->table.kind == (wanted))

/* What a runtime needs of the native walk. */
enum runtime_need {
	RUNTIME_NEEDS_NOTHING, /* it keeps its own list of frames, which has been walked */
	RUNTIME_NEEDS_RUNS, /* in the code that walk->record tells of */
	RUNTIME_NEEDS_FRAMES,
};

/* Call it before the native walk, with the state that this starts from. */
RUNTIME_INLINE enum runtime_need runtime_walk_start(struct runtime_walk *walk,
						    const struct unwind_state *state)
{
#if WALKS_JIT_CODE
	if (RUNTIME_IS(walk, RUNTIME_JAVA)) {
		hotspot_begin(walk);
		return walk->record.code_size ? RUNTIME_NEEDS_RUNS : RUNTIME_NEEDS_NOTHING;
	}
	if (RUNTIME_IS(walk, RUNTIME_JS)) {
		v8_begin(walk, state);
		return RUNTIME_NEEDS_FRAMES;
	}
#endif
	(void)state;
	cpython_walk(walk);
	return RUNTIME_NEEDS_NOTHING;
}

#if WALKS_JIT_CODE

/* When the native walk gets to a run. With STACK_GOES_ON, a frame pointer leads out of it. */
RUNTIME_INLINE enum stack_end runtime_walk_run(struct runtime_walk *walk,
					       struct unwind_state *state, bool is_guess)
{
	return RUNTIME_IS_LOADED(RUNTIME_JAVA) ? hotspot_walk_run(walk, state, is_guess) :
						 STACK_RUNTIME_FRAME;
}

/* When the native walk has stepped out of a frame. */
RUNTIME_INLINE void runtime_walk_frame(struct runtime_walk *walk, const struct native_frame *frame)
{
	walk->v8.frame = *frame;
	v8_take_frame(walk);
}

/* When the native walk has ended, or can't be made at all. */
RUNTIME_INLINE void runtime_walk_finish(struct runtime_walk *walk, const struct unwind_state *state,
					enum stack_end end)
{
	if (RUNTIME_IS(walk, RUNTIME_JAVA))
		hotspot_finish(walk, state, end);
	else if (RUNTIME_IS(walk, RUNTIME_JS))
		v8_finish(walk, state, end);
}

#endif
