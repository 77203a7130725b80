#include "resolve/subject.h"

#include <stdlib.h>

struct subject *subject_new(struct process *process)
{
	struct subject *subject = calloc(1, sizeof(*subject));

	if (subject) {
		subject->references = 1;
		subject->process = process_hold(process);
	}
	return subject;
}

struct subject *subject_hold(struct subject *subject)
{
	subject->references++;
	return subject;
}

void subject_drop(struct subject *subject)
{
	if (!subject || --subject->references)
		return;
	if (subject->perf_map)
		perf_map_free(subject->perf_map);
	process_drop(subject->process);
	free(subject);
}

void subject_update(struct subject *subject, const struct task_facts *task)
{
	struct perf_map_owner *owner = &subject->owner;

	owner->pid = (pid_t)task->pid;
	owner->tid = (pid_t)task->tid;
	owner->inner_pid = (pid_t)task->inner_pid;
	owner->uid = task->uid;
	owner->mount_namespace = task->mount_namespace;
	owner->start_time = task->start_time;
}

void subject_refresh_map(struct subject *subject, struct perf_map_set *maps)
{
	if (!subject->perf_map)
		subject->perf_map = perf_map_new(maps);
	subject->owner.exec_time = subject->process->exec_time;
	subject->owner.end_time = subject->process->end_time;
	if (subject->perf_map)
		perf_map_refresh(subject->perf_map, &subject->owner);
}

enum perf_map_state subject_map_state(const struct subject *subject)
{
	return subject->perf_map ? perf_map_state(subject->perf_map) : PERF_MAP_ABSENT;
}

const struct runtime *subject_runtime(const struct subject *subject)
{
	size_t count;
	const struct mapping *mappings = address_space_mappings(subject->process->space, &count);
	const struct runtime *runtime = NULL;

	for (size_t i = 0; i < count && !runtime; i++)
		if (mappings[i].backing->is_file)
			runtime = runtime_of_path(mappings[i].backing->path);
	return runtime;
}
