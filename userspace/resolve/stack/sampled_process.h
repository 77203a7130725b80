/* What naming keeps of a sampled process: its perf map and its latest labels. */
#pragma once

#include "proc/cgroup_labels.h"
#include "proc/process.h"
#include "resolve/runtime/perf_map.h"
#include "resolve/runtime/runtime.h"

struct sampled_process {
	unsigned int references;
	struct process *process;
	struct cgroup_labels labels;
	struct perf_map_owner owner;
	struct perf_map *perf_map; /* NULL until a frame may need it */
	uint64_t refreshed_for; /* an interval's serial number */

	/* Whether the frame pointers of its JIT code can be followed. */
	enum {
		JIT_UNCHECKED,
		JIT_BEING_CHECKED,
		JIT_TRUSTED,
		JIT_SKIPS_CALLERS
	} jit;
	bool has_stack_flag; /* its runtime's flag for whole stacks was seen */
};

struct sampled_process *sampled_process_new(struct process *process);
struct sampled_process *sampled_process_hold(struct sampled_process *sampled);
void sampled_process_drop(struct sampled_process *sampled);

/* Takes the facts of a sample that has a user stack. */
void sampled_process_update(struct sampled_process *sampled, const struct task_facts *task);

void sampled_process_refresh_map(struct sampled_process *sampled, struct perf_map_set *maps);
enum perf_map_state sampled_process_map_state(const struct sampled_process *sampled);

/* Finds that out, once, in a worker. */
void sampled_process_check_jit(struct sampled_process *sampled, struct worker_pool *pool);

/* By the files that it has mapped, or NULL. */
const struct runtime *sampled_process_runtime(const struct sampled_process *sampled);
