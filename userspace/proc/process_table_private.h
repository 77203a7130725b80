/* What process_table.c, which follows the events, and process_scan.c, which asks /proc, share. */
#pragma once

#include "base/table.h"
#include "proc/process_table.h"

struct process_table {
	struct table by_pid;
	enum process_scope scope;
	struct worker_pool *pool;
	struct process_listener listener;
	uint64_t gap_start, gap_end; /* the latest time of which events are missing */
	uint64_t census_at;
	const struct process *probed; /* the one that did not answer, and is being asked again */
	bool warned_of_denial, warned_of_failure;
};

void process_forget_mappings(struct process *process);

/* Applies a PROCESS_MAPPED event, or keeps it until the scan in progress has ended. */
void process_scan_map(struct process_table *table, struct process *process,
		      const struct process_event *event);

/* Has the mappings read. A scan that is in progress is repeated if it fails or is out of date. */
void process_scan_start(struct process_table *table, struct process *process);

/* Whether events wait for the scan, so that the mappings are behind the stream. */
bool process_scan_holds_events(const struct process *process);

/* Asks one of the processes that did not answer, unless one is being asked. */
void process_scan_probe(struct process_table *table);
