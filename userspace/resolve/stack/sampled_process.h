/* What naming keeps of a sampled process: its perf map and its latest labels. */
#pragma once

#include "proc/cgroup_labels.h"
#include "proc/process.h"
#include "resolve/runtime/perf_map.h"
#include "resolve/runtime/runtime.h"

struct subject {
	unsigned int references;
	struct process *process;
	struct cgroup_labels labels;
	struct perf_map_owner owner;
	struct perf_map *perf_map; /* NULL until a frame may need it */
	uint64_t refreshed_for; /* a batch's serial number */

	/* Whether the frame pointers of its JIT code can be followed. */
	enum {
		JIT_UNCHECKED,
		JIT_BEING_CHECKED,
		JIT_TRUSTED,
		JIT_SKIPS_CALLERS
	} jit;
	bool has_stack_flag; /* its runtime's flag for whole stacks was seen */
};

struct subject *subject_new(struct process *process);
struct subject *subject_hold(struct subject *subject);
void subject_drop(struct subject *subject);

/* Takes the facts of a sample that has a user stack. */
void subject_update(struct subject *subject, const struct task_facts *task);

void subject_refresh_map(struct subject *subject, struct perf_map_set *maps);
enum perf_map_state subject_map_state(const struct subject *subject);

/* Finds that out, once, in a worker. */
void subject_check_jit(struct subject *subject, struct worker_pool *pool);

/* By the files that it has mapped, or NULL. */
const struct runtime *subject_runtime(const struct subject *subject);
