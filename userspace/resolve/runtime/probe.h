/* The job that looks for an interpreter among some files that a process has loaded. */
#pragma once

#include "base/clock.h"
#include "base/worker/worker.h"
#include "resolve/runtime/remote.h"
#include "resolve/runtime/runtime.h"

#define PROBE_MAX_FILES 16
#define PROBE_TIMEOUT (2 * SECOND)

struct probe_request {
	pid_t tid;
	unsigned int kinds; /* a bit for each enum runtime_kind to look for */
	uint64_t layout; /* as BPF saw it, or 0 if it has not seen the process */
	size_t count;
	struct map_entry files[PROBE_MAX_FILES]; /* mappings of their code, with no paths */
};

struct probe_reply {
	uint64_t layout, data_end;
	uint64_t code; /* where the mapping of the interpreter that was found starts */
	uint32_t plain,
		unreadable; /* a bit for each file that has no interpreter, or did not tell */
	bool found, has_guess;
	struct runtime_finding finding;
	struct runtime_table guess; /* for other processes of the same executable */
};

/* Fills in the reply from its data_end on. */
void probe_files(struct remote *remote, const struct probe_request *request,
		 struct probe_reply *reply);

/* Fails with -ESRCH if the process is gone or runs another program, and with -EPERM. */
int probe_run(const struct worker_message *request, struct worker_message *reply);
