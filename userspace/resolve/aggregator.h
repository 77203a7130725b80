/* Takes stacks and counts as they come from the kernel, and gathers them into batches. */
#pragma once

#include "proc/process_table.h"
#include "resolve/interval.h"
#include "resolve/stack/deferred_unwind.h"
#include "resolve/symbolizer.h"

struct intake;

/* All of these outlive the intake. */
struct intake_parts {
	struct worker_pool *pool;
	struct process_table *processes;
	struct module_set *modules;
	struct finisher *finisher;
	const struct namer *namer;
	bool counts_waits;
};

struct intake *intake_new(const struct intake_parts *parts);
void intake_free(struct intake *intake);

/* The size of the stack record at `data` with all that follows it, or 0 if it is cut short. */
size_t intake_record_size(const void *data, size_t size);

/* Returns the process, if the stack has user frames and could be kept. */
struct process *intake_add_stack(struct intake *intake, const struct stack_record *record);

/* Adds to a stack that was sent before. */
void intake_add_count(struct intake *intake, uint64_t key, const struct count *count);

void intake_add_loss(struct intake *intake, const struct loss_key *key, uint64_t value);

/*
 * Gives the keys under which waits were counted at the last drain or since, and whose stacks were
 * spoiled by something that may have passed. Those waits should be sent anew, with new keys.
 */
void intake_for_each_spoiled(struct intake *intake, void (*visit)(void *context, uint64_t key),
			     void *context);

/* Reads the rest of its perf map now, so that what was held for that can be let go. */
void intake_end_process(struct intake *intake, const struct process *process);

/* Call it after each drain: it tells which stacks no count can refer to any more. */
void intake_end_drain(struct intake *intake);

/* Opens a new batch at `time`, and returns the one before, if any. Gives 0 or -ENOMEM. */
int intake_next_batch(struct intake *intake, uint64_t time, struct batch **closed);

/* All that was counted, and that was lost, since the start: samples or nanoseconds. */
void intake_totals(const struct intake *intake, uint64_t *counted, uint64_t *lost);
