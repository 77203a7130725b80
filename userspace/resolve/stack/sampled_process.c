#include "resolve/stack/sampled_process.h"

#include <stdlib.h>

struct sampled_process {
	unsigned int references;
	struct process *process; /* held by its runtimes */
	struct process_runtimes *runtimes;
	struct cgroup_labels cgroup;
};

struct sampled_process *sampled_process_new(struct process *process, struct runtime_set *runtimes)
{
	struct sampled_process *sampled = calloc(1, sizeof(*sampled));

	if (!sampled || !(sampled->runtimes = process_runtimes_new(runtimes, process))) {
		free(sampled);
		return NULL;
	}
	sampled->process = process;
	return sampled_process_hold(sampled);
}

struct sampled_process *sampled_process_hold(struct sampled_process *sampled)
{
	sampled->references++;
	return sampled;
}

void sampled_process_drop(struct sampled_process *sampled)
{
	if (!sampled || --sampled->references)
		return;
	process_runtimes_drop(sampled->runtimes);
	free(sampled);
}

void sampled_process_update(struct sampled_process *sampled, const struct stack_record *record)
{
	cgroup_labels_parse(&sampled->cgroup, stack_record_cgroup(record), record->cgroup_size);
	if (record->user_depth)
		process_runtimes_note_task(sampled->runtimes, &record->task);
}

struct process *sampled_process_get(const struct sampled_process *sampled)
{
	return sampled->process;
}

struct process_runtimes *sampled_process_runtimes(const struct sampled_process *sampled)
{
	return sampled->runtimes;
}

const struct cgroup_labels *sampled_process_cgroup(const struct sampled_process *sampled)
{
	return &sampled->cgroup;
}

bool sampled_process_is_idle(const struct sampled_process *sampled)
{
	return sampled->references == 1 &&
	       (sampled->process->end_time ||
		process_runtimes_names_state(sampled->runtimes) == RUNTIME_NAMES_ABSENT);
}
