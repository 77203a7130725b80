/* Finishes the walks that BPF could not, from snapshots, once their files are indexed. */
#pragma once

#include "resolve/stack/stack_copy.h"
#include "resolve/stack/trace.h"

struct finisher;

/* Hears of each frame that a walk here went through, so that BPF can do so next time. */
struct code_listener {
	void (*needed)(void *context, const struct process *process,
		       const struct location *location);
	void *context;
};

struct finisher *finisher_new(struct worker_pool *pool, struct module_set *modules,
			      const struct code_listener *listener);

/* Stop the pool first. */
void finisher_free(struct finisher *finisher);

/* Keeps a page until the stack that it belongs to comes. */
void finisher_add_page(struct finisher *finisher, const struct page_record *page);

/* Keeps the snapshot of a trace whose end is STACK_PENDING. */
void finisher_add(struct finisher *finisher, struct trace *trace, const struct stack_record *record,
		  const struct stack_resume *resume);

/* Goes on with the walk, now or later, if there is one. The trace's frames have their backings. */
void finisher_start(struct trace *trace);

/* Call it when modules may have been found. */
void finisher_advance(struct finisher *finisher);

/* Ends a trace's walk where it stands, if it has not ended. */
void finisher_give_up(struct trace *trace);
