/* Finishes the walks that BPF could not, from snapshots, once their files are indexed. */
#pragma once

#include "resolve/stack/stack_copy.h"
#include "resolve/stack/trace.h"

struct deferred_unwind;

struct walked_frame {
	struct process *process;
	struct location location;
};

struct deferred_unwind *deferred_unwind_new(struct worker_pool *pool, struct binding_set *bindings);

/* Stop the pool first. */
void deferred_unwind_free(struct deferred_unwind *unwinder);

/* Keeps a page until the stack that it belongs to comes. */
void deferred_unwind_add_page(struct deferred_unwind *unwinder, const struct page_record *page);

/* Keeps the snapshot of a trace whose end is STACK_PENDING. */
void deferred_unwind_add(struct deferred_unwind *unwinder, struct trace *trace,
			 const struct stack_record *record);

/* Goes on with the walk, now or later, if there is one. Call trace_bind() first. */
void deferred_unwind_start(struct deferred_unwind *unwinder, struct trace *trace);

/* Call it when modules may have been found. */
void deferred_unwind_advance(struct deferred_unwind *unwinder);

/* Ends a trace's walk where it stands, if it has not ended. */
void deferred_unwind_give_up(struct deferred_unwind *unwinder, struct trace *trace);

/* Each distinct frame that walks have gone through, then NULL. Valid until the next call. */
const struct walked_frame *deferred_unwind_take_walked(struct deferred_unwind *unwinder);
