#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/macros.h"
#include "proc/process_table_private.h"

#define RESCAN_PAUSE SECOND

/* After a gap this long, counts that wait in the kernel may be of code that was replaced. */
#define LONG_GAP (500 * MILLISECOND)

/* No event tells of the end of a process whose leader's exit was missed, so all are asked. */
#define CENSUS_PAUSE MINUTE

struct process_table *process_table_new(enum process_scope scope, struct worker_pool *pool,
					const struct process_listener *listener)
{
	struct process_table *table = calloc(1, sizeof(*table));

	if (table)
		*table = (struct process_table){ .scope = scope,
						 .pool = pool,
						 .listener = *listener };
	return table;
}

void process_table_free(struct process_table *table)
{
	if (!table)
		return;
	table_for_each(slot, &table->by_pid)
		process_drop(slot->value);
	table_free(&table->by_pid);
	free(table);
}

void process_table_begin(struct process_table *table, uint64_t time)
{
	table->gap_start = table->gap_end = table->census_at = time;
}

struct process *process_table_find(const struct process_table *table, pid_t pid)
{
	return table_get(&table->by_pid, pid);
}

size_t process_table_count(const struct process_table *table)
{
	return table->by_pid.count;
}

bool process_table_is_current(const struct process_table *table, const struct process *process)
{
	return !process->end_time && process->known_at >= table->gap_end &&
	       !process_scan_holds_events(process);
}

static void retire(struct process_table *table, struct process *process, uint64_t time)
{
	if (!process->end_time)
		process->end_time = time;
	table->listener.ended(table->listener.context, process);
	process_drop(process);
}

/* A new process, in place of any that had the pid. */
static struct process *renew(struct process_table *table, pid_t pid, uint64_t time)
{
	struct process *old = table_remove(&table->by_pid, pid), *process = process_new(pid, time);

	if (old)
		retire(table, old, time);
	if (process && table_put(&table->by_pid, pid, process)) {
		process_drop(process);
		return NULL;
	}
	return process;
}

int process_table_add(struct process_table *table, pid_t pid)
{
	struct process *process = renew(table, pid, clock_monotonic());

	if (!process)
		return -ENOMEM;
	process->may_be_gone = true;
	process_scan_start(table, process);
	return 0;
}

static void apply_fork(struct process_table *table, const struct process_event *event)
{
	struct process *parent = process_table_find(table, event->parent), *child;

	if (table->scope != SCOPE_ALL && !(parent && table->scope == SCOPE_KNOWN_AND_CHILDREN)) {
		child = table_remove(&table->by_pid, event->pid);
		if (child)
			retire(table, child, event->time);
		return;
	}
	child = renew(table, event->pid, event->time);
	if (!child)
		return;
	child->parent = event->parent;
	if (parent && event->parent != event->pid && !process_scan_holds_events(parent)) {
		child->space = address_space_hold(parent->space);
		child->known_at = parent->known_at;
		child->created_at = parent->created_at;
	}
}

static void apply_gap(struct process_table *table, const struct process_event *event)
{
	table->gap_start = event->time;
	table->gap_end = MAX(table->gap_end, event->until);
	table_for_each(slot, &table->by_pid) {
		struct process *process = slot->value;

		process->may_be_gone = true;
		if (!process->identified)
			continue;
		if (event->until - event->time > LONG_GAP && !process->is_silent)
			process_scan_start(table, process);
		table->listener.code_replaced(table->listener.context, process, NEVER);
	}
}

void process_table_apply(struct process_table *table, const struct process_event *event)
{
	struct process *process = process_table_find(table, event->pid);

	if (event->type == PROCESS_EVENTS_LOST) {
		apply_gap(table, event);
	} else if (event->type == PROCESS_FORKED) {
		apply_fork(table, event);
	} else if (event->type == PROCESS_LEADER_EXITED) {
		if (!process)
			return;
		process->may_be_gone = process->leader_exited = true;
		table->listener.leader_exited(table->listener.context, process);
	} else if (process || table->scope == SCOPE_ALL) {
		if (!process || event->type == PROCESS_EXECED)
			process = renew(table, event->pid, event->time);
		if (process && event->type == PROCESS_EXECED)
			process->exec_time = process->known_at = event->time;
		else if (process)
			process_scan_map(table, process, event);
	}
}

static bool is_another(const struct process *process, const struct task_facts *task)
{
	return process->identified &&
	       (process->start_time != task->start_time || process->exec_id != task->exec_id);
}

static void complete_mappings(struct process_table *table, struct process *process, bool is_new,
			      uint64_t leaf, uint64_t time)
{
	bool current = process->known_at >= table->gap_end;

	/* Code outside all mappings was moved by mremap, of which perf does not tell. */
	if (current && address_space_find(process->space, leaf, NEVER))
		return;
	if (process->is_silent ||
	    (process->scanned_at >= table->gap_end && time < process->scanned_at + RESCAN_PAUSE))
		return;
	process->scanned_at = clock_monotonic();
	/* Its exec may be among the lost events, and then the mappings are another program's. */
	if (is_new && process->created_at < table->gap_end)
		process_forget_mappings(process);
	process_scan_start(table, process);
}

struct process *process_table_sampled(struct process_table *table, const struct task_facts *task,
				      const uint64_t *leaf, uint64_t time)
{
	struct process *process = process_table_find(table, (pid_t)task->pid);
	bool is_new;

	/* With no user stack it may be in the middle of an exec, and its identity with it. */
	if (!process || (leaf && is_another(process, task))) {
		process = renew(table, (pid_t)task->pid, time);
		if (!process)
			return NULL;
		process->may_be_gone = true;
	}
	if (!leaf)
		return process;
	is_new = !process->identified;
	/* /proc may have shown the program that came after this one. */
	if (is_new && process->layout && process->layout != task->layout)
		process_forget_mappings(process);
	process->identified = true;
	process->start_time = task->start_time;
	process->exec_id = task->exec_id;
	process->layout = task->layout;
	process->tid = (pid_t)task->tid;
	process->parent = (pid_t)task->parent;
	complete_mappings(table, process, is_new, *leaf, time);
	return process;
}

struct sweep {
	struct process_table *table;
	uint64_t horizon;
	bool asks_all;
};

static bool sweep_one(void *value, void *context)
{
	struct process *process = value;
	const struct sweep *sweep = context;

	if (process->end_time && process->end_time < sweep->horizon) {
		retire(sweep->table, process, process->end_time);
		return true;
	}
	if (!(process->may_be_gone || sweep->asks_all) || process->end_time || !process->pid)
		return false;
	/* Threads may go on after the leader, so its exit is only a reason to keep asking. */
	if (kill(process->pid, 0) && errno == ESRCH)
		process->end_time = clock_monotonic();
	process->may_be_gone = process->leader_exited;
	return false;
}

void process_table_sweep(struct process_table *table, uint64_t horizon)
{
	struct sweep sweep = { table, horizon, horizon >= table->census_at + CENSUS_PAUSE };

	if (sweep.asks_all)
		table->census_at = horizon;
	table_remove_if(&table->by_pid, sweep_one, &sweep);
	process_scan_probe(table);
}
