/* The walk of each runtime, by the kind in walk->table. walk.h says what its includer defines. */
#pragma once

#include "bpf/runtime/cpython_walk.h"

#if WALKS_JIT_CODE
#include "bpf/runtime/hotspot_walk.h"
#endif

/*
 * Call it before the native walk. That is all for a runtime that keeps its own list of frames. One
 * that has them on the native stack tells in walk->record where its code is, and needs the next
 * two.
 */
RUNTIME_INLINE void runtime_walk_start(struct runtime_walk *walk)
{
	if (walk->table.kind == RUNTIME_PYTHON)
		cpython_walk(walk);
#if WALKS_JIT_CODE
	else
		hotspot_begin(walk);
#endif
}

#if WALKS_JIT_CODE

/* When the native walk gets to that code. With STACK_GOES_ON, a frame pointer leads out of it. */
RUNTIME_INLINE enum stack_end runtime_walk_run(struct runtime_walk *walk,
					       struct unwind_state *state, bool is_guess)
{
	return hotspot_walk_run(walk, state, is_guess);
}

/* When the native walk has ended, or can't be made at all. */
RUNTIME_INLINE void runtime_walk_finish(struct runtime_walk *walk, const struct unwind_state *state,
					enum stack_end end)
{
	hotspot_finish(walk, state, end);
}

#endif
