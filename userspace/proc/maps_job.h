/*
 * Reads a process's mappings in a worker. /proc answers only once it has the lock on the process's
 * memory, and a process that hangs may hold that.
 */
#pragma once

#include "base/worker/worker.h"
#include "proc/proc_maps.h"

struct maps_request {
	pid_t tids[3]; /* tried in turn; 0 for none */
	uint64_t layout; /* of program_layout(), which the task must have; 0 for any */
};

struct maps_reply {
	uint64_t start, end; /* of the reading */
	uint64_t layout;
};

/* Fails with -ESRCH if no task runs that program any more, and -EACCES if none may be read. */
int maps_job_run(const struct worker_message *request, struct worker_message *reply);

/* Visits the mappings in the reply of a job that succeeded, as proc_maps_read() does. */
int maps_job_visit(const struct worker_message *reply, map_entry_visitor *visit, void *context);
