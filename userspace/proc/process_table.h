/*
 * The processes, as they were at one point of the stream of events and samples. Give it both in
 * order of time, and each sample meets the mappings of its own time. /proc is read, by a worker,
 * only for a process that is sampled and whose past is not known.
 */
#pragma once

#include "base/worker/worker.h"
#include "bpf/records.h"
#include "proc/process.h"

struct process_table;

enum process_event_type {
	PROCESS_FORKED,
	PROCESS_EXECED,
	PROCESS_MAPPED,
	PROCESS_LEADER_EXITED,
	PROCESS_EVENTS_LOST, /* of any process, from `time` to `until` */
};

struct process_event {
	enum process_event_type type;
	pid_t pid, parent;
	uint64_t time, until;
	struct map_entry entry;
};

enum process_scope {
	SCOPE_ALL,
	SCOPE_KNOWN, /* only those that were added or sampled */
	SCOPE_KNOWN_AND_CHILDREN,
};

struct process_listener {
	/* From `time` on, other code may stand where the process was sampled. */
	void (*code_replaced)(void *context, struct process *process, uint64_t time);
	void (*ended)(void *context, const struct process *process);

	/* Most processes end with their leader, and this tells of it a second or two sooner. */
	void (*leader_exited)(void *context, const struct process *process);
	void *context;
};

struct process_table *process_table_new(enum process_scope scope, struct worker_pool *pool,
					const struct process_listener *listener);

/* Stop the pool first. */
void process_table_free(struct process_table *table);

/* No event is missing from this time on. */
void process_table_begin(struct process_table *table, uint64_t time);

/* Follows a process from now on, and reads its mappings. Returns 0 or -ENOMEM. */
int process_table_add(struct process_table *table, pid_t pid);

void process_table_apply(struct process_table *table, const struct process_event *event);

/* The process of a sample, or NULL if memory ran out. Await its mappings before using them. */
struct process *process_table_sampled(struct process_table *table, const struct task_facts *task,
				      const uint64_t *leaf, uint64_t time);

struct process_waiter {
	void (*ready)(void *context, void *item, uint64_t time);
	void *context, *item;
	uint64_t time;
};

/*
 * Calls `ready` when the process has the mappings that can be had for this point of the stream: at
 * once, unless /proc is being read. Returns 0, or -ENOMEM and never calls it.
 */
int process_table_await(struct process *process, const struct process_waiter *waiter);

struct process *process_table_find(const struct process_table *table, pid_t pid);

/* Whether no event that concerns the process can have been lost. */
bool process_table_is_current(const struct process_table *table, const struct process *process);

/*
 * Forgets processes that are gone, provided that no sample before `horizon` is still to come, and
 * asks those that were silent again. Call it about once a second.
 */
void process_table_sweep(struct process_table *table, uint64_t horizon);

size_t process_table_count(const struct process_table *table);
