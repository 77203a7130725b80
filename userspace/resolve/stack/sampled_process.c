#include "resolve/stack/sampled_process.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"

#define JIT_CHECK_TIMEOUT (5 * SECOND)

struct flag_request {
	const struct runtime *runtime; /* static, so a worker has it at the same address */
	pid_t tid;
};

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
	subject->owner.leader_exited = subject->process->leader_exited;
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

static int find_flag(const struct worker_message *message,
		     struct worker_message *reply __attribute__((unused)))
{
	const struct flag_request *request = message->data;

	return (int)runtime_find_stack_flag(request->runtime, request->tid);
}

static void take_flag(void *context, int status,
		      struct worker_message *reply __attribute__((unused)))
{
	struct subject *subject = context;

	subject->jit = status == RUNTIME_FLAG_MISSING ? JIT_SKIPS_CALLERS : JIT_TRUSTED;
	/* The process's next new stack asks again, unless the process hangs. */
	if (status < 0 && status != -ETIMEDOUT)
		subject->jit = JIT_UNCHECKED;
	subject->has_stack_flag = status == RUNTIME_FLAG_GIVEN;
	subject_drop(subject);
}

void subject_check_jit(struct subject *subject, struct worker_pool *pool)
{
	struct worker_job job = { find_flag, take_flag, subject, JIT_CHECK_TIMEOUT, false };
	struct flag_request request = { .tid = subject->owner.tid };
	struct worker_message message = { .data = &request, .size = sizeof(request) };

	if (subject->jit != JIT_UNCHECKED)
		return;
	request.runtime = subject_runtime(subject);
	subject->jit = JIT_TRUSTED;
	if (request.runtime && request.runtime->skips_callers &&
	    !worker_submit(pool, &job, &message))
		subject_hold(subject)->jit = JIT_BEING_CHECKED;
}
