/*
 * While a worker reads /proc, the process's events and samples wait in a backlog. So they meet the
 * result in their own order, as if it had come at once.
 */
#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/retry.h"
#include "proc/maps_job.h"
#include "proc/process_table_private.h"

#define SCAN_TIMEOUT (2 * SECOND)
#define MAX_BACKLOG_EVENTS 65536

struct backlog_item {
	struct process_waiter waiter; /* or else, an event whose path it owns */
	struct map_entry entry;
	uint64_t time;
};

struct process_scan {
	struct process_table *table;
	struct process *process;
	ARRAY(struct backlog_item) backlog;
	size_t events;
	bool may_repeat, lost_events, lost_a_worker;
};

void process_forget_mappings(struct process *process)
{
	address_space_drop(process->space);
	process->space = NULL;
	process->known_at = 0;
}

/* Acts on a result of address_space_map() or _confirm(). */
static void note_change(struct process_table *table, struct process *process, int result,
			uint64_t time)
{
	if (result < 0)
		process_forget_mappings(process);
	if (result)
		table->listener.code_replaced(table->listener.context, process, time);
}

static void map(struct process_table *table, struct process *process, const struct map_entry *entry,
		uint64_t time)
{
	note_change(table, process, address_space_map(&process->space, entry, time), time);
}

void process_scan_map(struct process_table *table, struct process *process,
		      const struct process_event *event)
{
	struct process_scan *scan = process->scan;
	struct backlog_item item = { .entry = event->entry, .time = event->time };

	if (!scan) {
		map(table, process, &event->entry, event->time);
		return;
	}
	item.entry.path = scan->events++ < MAX_BACKLOG_EVENTS ? strdup(event->entry.path) : NULL;
	if (!item.entry.path || array_push(&scan->backlog, item)) {
		free((char *)item.entry.path);
		scan->lost_events = true;
	}
}

bool process_scan_holds_events(const struct process *process)
{
	return process->scan && process->scan->events;
}

int process_table_await(struct process *process, const struct process_waiter *waiter)
{
	if (process->scan)
		return array_push(&process->scan->backlog,
				  (struct backlog_item){ .waiter = *waiter });
	waiter->ready(waiter->context, waiter->item, waiter->time);
	return 0;
}

struct confirmation {
	struct process *process;
	uint64_t time;
	int result;
};

static int confirm(void *context, const struct map_entry *entry)
{
	struct confirmation *so_far = context;

	so_far->result |= address_space_confirm(&so_far->process->space, entry, so_far->time);
	return MIN(so_far->result, 0);
}

static int take_mappings(struct process_scan *scan, const struct worker_message *message)
{
	const struct maps_reply *reply = message->data;
	struct process *process = scan->process;
	struct confirmation found = { process, reply->end, 0 };
	int err = maps_job_visit(message, confirm, &found);

	if (err && !found.result)
		return err;
	process->known_at = reply->start;
	process->layout = reply->layout;
	note_change(scan->table, process, found.result, scan->table->gap_start);
	return 0;
}

static void end_scan(struct process_scan *scan, int err)
{
	struct process_table *table = scan->table;
	struct process *process = scan->process;

	if (err == -EACCES && !table->warned_of_denial) {
		table->warned_of_denial = true;
		log_warning(
			"can't read /proc/%d/maps, so processes that were already running may have no names: run cprof as root, or give it CAP_SYS_PTRACE",
			process->pid);
	}
	process->scan = NULL;
	process->is_silent = err && err != -ESRCH && err != -EACCES && err != -ECANCELED;
	process->was_silent |= process->is_silent;
	if (process->is_silent && err != -ETIMEDOUT && !table->warned_of_failure) {
		table->warned_of_failure = true;
		log_warning(
			"can't read /proc/%d/maps, so its frames have no names until another try works: %s",
			process->pid, retry_cause(err));
	}
	if (scan->lost_events)
		note_change(table, process, -E2BIG, NEVER);
	array_for_each(item, &scan->backlog) {
		if (item->waiter.ready)
			item->waiter.ready(item->waiter.context, item->waiter.item,
					   item->waiter.time);
		else if (!scan->lost_events)
			map(table, process, &item->entry, item->time);
		free((char *)item->entry.path);
	}
	if (table->probed == process) {
		table->probed = NULL;
		/* What held up one has often held up others. */
		if (!process->is_silent)
			process_scan_probe(table);
	}
	array_free(&scan->backlog);
	process_drop(process);
	free(scan);
}

static void submit(struct process_scan *scan);

static void take_reply(void *context, int status, struct worker_message *message)
{
	const struct maps_reply *reply = message->data;
	struct process_scan *scan = context;
	const struct process *process = scan->process;

	/* A sample may have told which program is meant only after the job was sent. */
	if (!status && process->identified && reply->layout != process->layout)
		status = -ESRCH;
	if (status == -ECHILD && !scan->lost_a_worker) {
		scan->lost_a_worker = true;
		submit(scan);
	} else if (scan->may_repeat &&
		   (status == -ESRCH || (!status && reply->start < scan->table->gap_end))) {
		submit(scan);
	} else {
		end_scan(scan, status ? status : take_mappings(scan, message));
	}
}

static void submit(struct process_scan *scan)
{
	const struct process *process = scan->process;
	struct worker_job job = { maps_job_run, take_reply, scan, SCAN_TIMEOUT, false };
	struct maps_request request = {
		.tids = { process->tid, process->tid != process->pid ? process->pid : 0,
			  /* A fork that is gone had its parent's mappings. */
			  process->identified && !process->exec_time ? process->parent : 0 },
		.layout = process->identified ? process->layout : 0,
	};
	int err =
		worker_submit(scan->table->pool, &job,
			      &(struct worker_message){ &request, sizeof(request), .fd_count = 0 });

	scan->may_repeat = false;
	if (err)
		end_scan(scan, err);
}

void process_scan_start(struct process_table *table, struct process *process)
{
	if (process->scan) {
		process->scan->may_repeat = true;
		return;
	}
	process->scan = calloc(1, sizeof(*process->scan));
	if (!process->scan) {
		table->probed = table->probed == process ? NULL : table->probed;
		return;
	}
	*process->scan = (struct process_scan){ .table = table, .process = process_hold(process) };
	submit(process->scan);
}

/* One at a time, so that processes that hang for long can't use up the workers. */
void process_scan_probe(struct process_table *table)
{
	struct process *next = NULL;

	if (table->probed)
		return;
	table_for_each(slot, &table->by_pid) {
		struct process *process = slot->value;

		if (process->is_silent && !process->scan &&
		    (!next || process->scanned_at < next->scanned_at))
			next = process;
	}
	if (!next)
		return;
	table->probed = next;
	next->scanned_at = clock_monotonic();
	process_scan_start(table, next);
}
