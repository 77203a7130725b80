#include "resolve/stack/sampled_process.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"

#define JIT_CHECK_TIMEOUT (5 * SECOND)

struct flag_request {
	const struct runtime *runtime; /* static, so a worker has it at the same address */
	pid_t tid;
};

struct sampled_process *sampled_process_new(struct process *process)
{
	struct sampled_process *sampled = calloc(1, sizeof(*sampled));

	if (sampled) {
		sampled->references = 1;
		sampled->process = process_hold(process);
	}
	return sampled;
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
	if (sampled->perf_map)
		perf_map_free(sampled->perf_map);
	process_drop(sampled->process);
	free(sampled);
}

void sampled_process_update(struct sampled_process *sampled, const struct task_facts *task)
{
	struct perf_map_owner *owner = &sampled->owner;

	owner->pid = (pid_t)task->pid;
	owner->tid = (pid_t)task->tid;
	owner->inner_pid = (pid_t)task->inner_pid;
	owner->uid = task->uid;
	owner->mount_namespace = task->mount_namespace;
	owner->start_time = task->start_time;
}

void sampled_process_refresh_map(struct sampled_process *sampled, struct perf_map_set *maps)
{
	if (!sampled->perf_map)
		sampled->perf_map = perf_map_new(maps);
	sampled->owner.exec_time = sampled->process->exec_time;
	sampled->owner.leader_exited = sampled->process->leader_exited;
	sampled->owner.end_time = sampled->process->end_time;
	if (sampled->perf_map)
		perf_map_refresh(sampled->perf_map, &sampled->owner);
}

enum perf_map_state sampled_process_map_state(const struct sampled_process *sampled)
{
	return sampled->perf_map ? perf_map_state(sampled->perf_map) : PERF_MAP_ABSENT;
}

const struct runtime *sampled_process_runtime(const struct sampled_process *sampled)
{
	size_t count;
	const struct mapping *mappings = address_space_mappings(sampled->process->space, &count);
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
	struct sampled_process *sampled = context;

	sampled->jit = status == RUNTIME_FLAG_MISSING ? JIT_SKIPS_CALLERS : JIT_TRUSTED;
	/* The process's next new stack asks again, unless the process hangs. */
	if (status < 0 && status != -ETIMEDOUT)
		sampled->jit = JIT_UNCHECKED;
	sampled->has_stack_flag = status == RUNTIME_FLAG_GIVEN;
	sampled_process_drop(sampled);
}

void sampled_process_check_jit(struct sampled_process *sampled, struct worker_pool *pool)
{
	struct worker_job job = { find_flag, take_flag, sampled, JIT_CHECK_TIMEOUT, false };
	struct flag_request request = { .tid = sampled->owner.tid };
	struct worker_message message = { .data = &request, .size = sizeof(request) };

	if (sampled->jit != JIT_UNCHECKED)
		return;
	request.runtime = sampled_process_runtime(sampled);
	sampled->jit = JIT_TRUSTED;
	if (request.runtime && request.runtime->skips_callers &&
	    !worker_submit(pool, &job, &message))
		sampled_process_hold(sampled)->jit = JIT_BEING_CHECKED;
}
