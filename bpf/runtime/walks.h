/* The walk of each runtime, by the kind in walk->table. walk.h says what its includer defines. */
#pragma once

#include "bpf/runtime/walk.h"

#if WALKS_PYTHON
#include "bpf/runtime/cpython_walk.h"
#endif
#if WALKS_JAVA
#include "bpf/runtime/hotspot_walk.h"
#endif
#if WALKS_JS
#include "bpf/runtime/v8_walk.h"
#endif

#define RUNTIME_WALKED_KINDS \
	(WALKS_PYTHON << RUNTIME_PYTHON | WALKS_JAVA << RUNTIME_JAVA | WALKS_JS << RUNTIME_JS)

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
#if WALKS_JAVA
	if (walk->table.kind == RUNTIME_JAVA) {
		hotspot_begin(walk);
		return walk->record.code_size ? RUNTIME_NEEDS_RUNS : RUNTIME_NEEDS_NOTHING;
	}
#endif
#if WALKS_JS
	if (walk->table.kind == RUNTIME_JS) {
		v8_begin(walk, state);
		return RUNTIME_NEEDS_FRAMES;
	}
#endif
#if WALKS_PYTHON
	cpython_walk(walk);
#endif
	(void)walk;
	(void)state;
	return RUNTIME_NEEDS_NOTHING;
}

#if WALKS_JAVA
/* When the native walk gets to a run. With STACK_GOES_ON, a frame pointer leads out of it. */
RUNTIME_INLINE enum stack_end runtime_walk_run(struct runtime_walk *walk,
					       struct unwind_state *state, bool is_guess)
{
	return hotspot_walk_run(walk, state, is_guess);
}
#endif

#if WALKS_JS
/* When the native walk has stepped out of a frame. */
RUNTIME_INLINE void runtime_walk_frame(struct runtime_walk *walk, const struct native_frame *frame)
{
	walk->v8.frame = *frame;
	v8_take_frame(walk);
}
#endif

#if WALKS_JIT_CODE
/* When the native walk has ended, or can't be made at all. */
RUNTIME_INLINE void runtime_walk_finish(struct runtime_walk *walk, const struct unwind_state *state,
					enum stack_end end)
{
#if WALKS_JAVA
	if (walk->table.kind == RUNTIME_JAVA)
		hotspot_finish(walk, state, end);
#endif
#if WALKS_JS
	if (walk->table.kind == RUNTIME_JS)
		v8_finish(walk, state, end);
#endif
}
#endif
