#include "resolve/stack/sampled_process.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/worker/worker.h"

#define JIT_CHECK_TIMEOUT (5 * SECOND)

struct sampled_process {
	unsigned int references;
	struct process *process;
	struct cgroup_labels cgroup;
	const struct runtime_set *runtimes;
	void *states[RUNTIME_MAX_SOURCES]; /* of each of its sources of names, or NULL */
	struct runtime_target target;
	enum jit_callers jit;
	char *folder;
	uint64_t wanted_for; /* an interval's serial number */
};

struct flag_request {
	const struct runtime *runtime; /* static, so a worker has it at the same address */
	pid_t tid;
};

struct sampled_process *sampled_process_new(struct process *process,
					    const struct runtime_set *runtimes)
{
	struct sampled_process *sampled = malloc(sizeof(*sampled));

	if (sampled)
		*sampled =
			(struct sampled_process){ 1, process_hold(process), .runtimes = runtimes };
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
	for (size_t i = 0; i < sampled->runtimes->count; i++)
		if (sampled->states[i])
			sampled->runtimes->names[i]->forget(sampled->states[i]);
	process_drop(sampled->process);
	free(sampled->folder);
	free(sampled);
}

bool sampled_process_update(struct sampled_process *sampled, const struct stack_record *record,
			    const char *unit)
{
	const struct task_facts *task = &record->task;
	struct runtime_target *target = &sampled->target;
	bool in_unit = cgroup_labels_parse(&sampled->cgroup, cgroup_names_of(record), unit);

	if (!record->user_depth)
		return in_unit;
	target->pid = (pid_t)task->pid;
	target->tid = (pid_t)task->tid;
	target->inner_pid = (pid_t)task->inner_pid;
	target->uid = task->uid;
	target->mount_namespace = task->mount_namespace;
	target->start_time = task->start_time;
	target->layout = task->layout;
	target->executable = task->executable;
	return in_unit;
}

void sampled_process_note_folder(struct sampled_process *sampled, const char *folder)
{
	if (!sampled->folder && *folder)
		sampled->folder = strdup(folder);
}

const char *sampled_process_folder(const struct sampled_process *sampled)
{
	return sampled->folder ? sampled->folder : "";
}

struct process *sampled_process_get(const struct sampled_process *sampled)
{
	return sampled->process;
}

const struct cgroup_labels *sampled_process_cgroup(const struct sampled_process *sampled)
{
	return &sampled->cgroup;
}

const struct runtime_target *sampled_process_target(const struct sampled_process *sampled)
{
	return &sampled->target;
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

static void notify(struct sampled_process *sampled, enum runtime_event event)
{
	const struct runtime_set *set = sampled->runtimes;

	sampled->target.exec_time = sampled->process->exec_time;
	sampled->target.leader_exited = sampled->process->leader_exited;
	sampled->target.end_time = sampled->process->end_time;
	for (size_t i = 0; i < set->count; i++)
		set->names[i]->notify(set->shared[i], &sampled->states[i], &sampled->target, event);
}

static int find_flag(const struct worker_message *message,
		     struct worker_message *reply __attribute__((unused)))
{
	const struct flag_request *request = message->data;

	return runtime_has_stack_flag(request->runtime, request->tid);
}

static void take_flag(void *context, int status,
		      struct worker_message *reply __attribute__((unused)))
{
	struct sampled_process *sampled = context;

	/* After a failure, the process's next new stack asks again, unless the process hangs. */
	if (status < 0 && status != -ETIMEDOUT)
		sampled->jit = JIT_UNCHECKED;
	else
		sampled->jit = status > 0 ? JIT_TRUSTED_BY_FLAG : JIT_SKIPS_CALLERS;
	sampled_process_drop(sampled);
}

static void check_jit(struct sampled_process *sampled)
{
	struct worker_job job = { find_flag, take_flag, sampled, JIT_CHECK_TIMEOUT, false };
	struct flag_request request = { .tid = sampled->target.tid };
	struct worker_message message = { .data = &request, .size = sizeof(request) };

	request.runtime = sampled_process_runtime(sampled);
	sampled->jit = JIT_TRUSTED;
	if (request.runtime && request.runtime->skips_callers &&
	    !worker_submit(sampled->runtimes->pool, &job, &message))
		sampled_process_hold(sampled)->jit = JIT_BEING_CHECKED;
}

void sampled_process_note_stack(struct sampled_process *sampled, bool has_jit_code)
{
	bool is_first = has_jit_code && !sampled->target.runs_jit_code;

	sampled->target.runs_jit_code |= has_jit_code;
	notify(sampled, is_first ? RUNTIME_FIRST_JIT_STACK : RUNTIME_NEW_STACK);
	if (sampled->target.runs_jit_code && sampled->jit == JIT_UNCHECKED)
		check_jit(sampled);
}

void sampled_process_note_exit(struct sampled_process *sampled)
{
	notify(sampled, RUNTIME_EXITED);
}

enum jit_callers sampled_process_jit(const struct sampled_process *sampled)
{
	return sampled->jit;
}

void sampled_process_want_names(struct sampled_process *sampled, uint64_t serial)
{
	if (sampled->wanted_for != serial)
		notify(sampled, RUNTIME_NAMES_WANTED);
	sampled->wanted_for = serial;
}

struct runtime_status sampled_process_names(const struct sampled_process *sampled)
{
	struct runtime_status all = { 0 }, one;

	for (size_t i = 0; i < sampled->runtimes->count; i++) {
		if (!sampled->states[i])
			continue;
		one = sampled->runtimes->names[i]->status(sampled->states[i]);
		all = (struct runtime_status){ all.is_busy || one.is_busy,
					       MAX(all.state, one.state) };
	}
	return all;
}

bool sampled_process_find_name(const struct sampled_process *sampled, uint64_t address,
			       struct runtime_symbol *symbol)
{
	for (size_t i = 0; i < sampled->runtimes->count; i++)
		if (sampled->states[i] &&
		    sampled->runtimes->names[i]->find(sampled->states[i], address, symbol))
			return true;
	return false;
}

bool sampled_process_is_idle(const struct sampled_process *sampled)
{
	return sampled->references == 1 &&
	       (sampled->process->end_time ||
		sampled_process_names(sampled).state == RUNTIME_NAMES_ABSENT);
}
