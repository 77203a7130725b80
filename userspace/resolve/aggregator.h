/* Takes stacks and counts as they come from the kernel, and gathers them into intervals. */
#pragma once

#include "proc/process_table.h"
#include "resolve/interval.h"
#include "resolve/stack/deferred_unwind.h"
#include "resolve/symbolizer.h"

struct aggregator;

/* All of these outlive the aggregator. */
struct aggregator_parts {
	struct worker_pool *pool;
	struct process_table *processes;
	struct module_set *modules;
	struct deferred_unwind *unwinder;
	const struct symbolizer *symbolizer;
	bool counts_waits;
};

struct aggregator *aggregator_new(const struct aggregator_parts *parts);
void aggregator_free(struct aggregator *aggregator);

/* The size of the stack record at `data` with all that follows it, or 0 if it is cut short. */
size_t aggregator_record_size(const void *data, size_t size);

/* Returns the process, if the stack has user frames and could be kept. */
struct process *aggregator_add_stack(struct aggregator *aggregator,
				     const struct stack_record *record);

/* Adds to a stack that was sent before. */
void aggregator_add_count(struct aggregator *aggregator, uint64_t key, const struct count *count);

void aggregator_add_loss(struct aggregator *aggregator, const struct loss_key *key, uint64_t value);

/*
 * Gives the keys under which waits were counted at the last drain or since, and whose stacks were
 * spoiled by something that may have passed. Those waits should be sent anew, with new keys.
 */
void aggregator_for_each_spoiled(struct aggregator *aggregator,
				 void (*visit)(void *context, uint64_t key), void *context);

/* Reads the rest of its perf map now, so that what was held for that can be let go. */
void aggregator_end_process(struct aggregator *aggregator, const struct process *process);

/* Call it after each drain: it tells which stacks no count can refer to any more. */
void aggregator_end_drain(struct aggregator *aggregator);

/* Opens a new interval at `time`, and returns the one before, if any. Gives 0 or -ENOMEM. */
int aggregator_next_interval(struct aggregator *aggregator, uint64_t time,
			     struct interval **closed);

/* All that was counted, and that was lost, since the start: samples or nanoseconds. */
void aggregator_totals(const struct aggregator *aggregator, uint64_t *counted, uint64_t *lost);
