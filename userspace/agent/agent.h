/* One profiling run, from loading BPF to the summary. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "kernel/cpu_list.h"
#include "output/output.h"

struct agent_config {
	/* At most one kind of target; with none, the whole host. */
	const pid_t *pids;
	size_t pid_count;
	bool children;
	const char *cgroup;
	const char *unit; /* with its suffix, such as ".service" */
	bool unit_may_be_guests; /* else a unit of that name in a container is left out */
	char *const *command; /* ends in NULL */
	int command_output; /* a descriptor for all that it writes; 0 for the usual ones */

	struct cpu_list cpus; /* empty for all */
	uint32_t frequency;
	uint64_t duration, interval; /* nanoseconds; 0 for none */
	bool user_only, kernel_only, idle;
	bool frame_pointers_only, lines, debuginfod, exact_waits, wakers;
	bool quits_at_once; /* after a signal, the last interval does not wait for its names */
	unsigned int runtimes; /* a bit for each enum runtime_kind whose frames are wanted */

	/* 0 for the default. */
	uint64_t buffer_size; /* bytes of the ring that carries new stacks */
	uint64_t max_stacks; /* entries of each count map */
	uint64_t unwind_memory; /* bytes of unwind rows in the kernel */

	const char *cache_dir; /* NULL for the default, "" for none */
	const char *metrics_path; /* or NULL */
	struct output_config output; /* its modes are the run's */
};

/* Returns cprof's exit status. Every failure has been logged. */
int agent_run(const struct agent_config *config);
