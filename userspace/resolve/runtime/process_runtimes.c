#include "resolve/runtime/process_runtimes.h"

#include <errno.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/macros.h"

#define JIT_CHECK_TIMEOUT (5 * SECOND)

struct name_source {
	const struct runtime_names *names;
	void *shared;
};

struct runtime_set {
	struct worker_pool *pool;
	ARRAY(struct name_source) sources;
};

struct process_runtimes {
	unsigned int references; /* the check of its flag holds one */
	const struct runtime_set *set;
	struct process *process;
	struct runtime_target target;
	enum jit_callers jit;
	uint64_t wanted_for; /* an interval's serial number */
	struct source_state {
		const struct runtime_names *names;
		void *state;
	} sources[]; /* in the order of the set's */
};

#define for_each_source(source, runtimes)                             \
	for (const struct source_state *source = (runtimes)->sources; \
	     source < (runtimes)->sources + (runtimes)->set->sources.count; source++)

struct flag_request {
	const struct runtime *runtime; /* static, so a worker has it at the same address */
	pid_t tid;
};

struct runtime_set *runtime_set_new(struct worker_pool *pool)
{
	struct runtime_set *set = calloc(1, sizeof(*set));

	if (!set)
		return NULL;
	set->pool = pool;
	for (size_t i = 0; runtime_at(i); i++) {
		const struct runtime_names *names = runtime_at(i)->names;
		void *shared;

		if (!names)
			continue;
		if (array_reserve(&set->sources, set->sources.count + 1) ||
		    !(shared = names->open(pool))) {
			runtime_set_free(set);
			return NULL;
		}
		set->sources.items[set->sources.count++] = (struct name_source){ names, shared };
	}
	return set;
}

void runtime_set_free(struct runtime_set *set)
{
	if (!set)
		return;
	array_for_each(source, &set->sources)
		source->names->close(source->shared);
	array_free(&set->sources);
	free(set);
}

struct process_runtimes *process_runtimes_new(struct runtime_set *set, struct process *process)
{
	struct process_runtimes *runtimes =
		calloc(1, sizeof(*runtimes) + set->sources.count * sizeof(*runtimes->sources));

	if (!runtimes)
		return NULL;
	runtimes->references = 1;
	runtimes->set = set;
	runtimes->process = process_hold(process);
	for (size_t i = 0; i < set->sources.count; i++)
		runtimes->sources[i].names = set->sources.items[i].names;
	return runtimes;
}

void process_runtimes_drop(struct process_runtimes *runtimes)
{
	if (!runtimes || --runtimes->references)
		return;
	for_each_source(source, runtimes)
		if (source->state)
			source->names->forget(source->state);
	process_drop(runtimes->process);
	free(runtimes);
}

void process_runtimes_note_task(struct process_runtimes *runtimes, const struct task_facts *task)
{
	struct runtime_target *target = &runtimes->target;

	target->pid = (pid_t)task->pid;
	target->tid = (pid_t)task->tid;
	target->inner_pid = (pid_t)task->inner_pid;
	target->uid = task->uid;
	target->mount_namespace = task->mount_namespace;
	target->start_time = task->start_time;
}

const struct runtime_target *process_runtimes_target(const struct process_runtimes *runtimes)
{
	return &runtimes->target;
}

static void notify(struct process_runtimes *runtimes, enum runtime_event event)
{
	struct source_state *own = runtimes->sources;

	runtimes->target.exec_time = runtimes->process->exec_time;
	runtimes->target.leader_exited = runtimes->process->leader_exited;
	runtimes->target.end_time = runtimes->process->end_time;
	array_for_each(source, &runtimes->set->sources)
		source->names->notify(source->shared, &own++->state, &runtimes->target, event);
}

const struct runtime *process_runtimes_recognise(const struct process_runtimes *runtimes)
{
	size_t count;
	const struct mapping *mappings = address_space_mappings(runtimes->process->space, &count);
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
	struct process_runtimes *runtimes = context;

	if (status == RUNTIME_FLAG_GIVEN)
		runtimes->jit = JIT_TRUSTED_BY_FLAG;
	else if (status == RUNTIME_FLAG_MISSING)
		runtimes->jit = JIT_SKIPS_CALLERS;
	/* The process's next new stack asks again, unless the process hangs. */
	else
		runtimes->jit = status < 0 && status != -ETIMEDOUT ? JIT_UNCHECKED : JIT_TRUSTED;
	process_runtimes_drop(runtimes);
}

static void check_jit(struct process_runtimes *runtimes)
{
	struct worker_job job = { find_flag, take_flag, runtimes, JIT_CHECK_TIMEOUT, false };
	struct flag_request request = { .tid = runtimes->target.tid };
	struct worker_message message = { .data = &request, .size = sizeof(request) };

	request.runtime = process_runtimes_recognise(runtimes);
	runtimes->jit = JIT_TRUSTED;
	if (request.runtime && request.runtime->skips_callers &&
	    !worker_submit(runtimes->set->pool, &job, &message)) {
		runtimes->references++;
		runtimes->jit = JIT_BEING_CHECKED;
	}
}

void process_runtimes_note_stack(struct process_runtimes *runtimes, bool has_jit_code)
{
	bool is_first = has_jit_code && !runtimes->target.runs_jit_code;

	runtimes->target.runs_jit_code |= has_jit_code;
	notify(runtimes, is_first ? RUNTIME_FIRST_JIT_STACK : RUNTIME_NEW_STACK);
	if (runtimes->target.runs_jit_code && runtimes->jit == JIT_UNCHECKED)
		check_jit(runtimes);
}

void process_runtimes_note_exit(struct process_runtimes *runtimes)
{
	notify(runtimes, RUNTIME_EXITED);
}

enum jit_callers process_runtimes_jit_callers(const struct process_runtimes *runtimes)
{
	return runtimes->jit;
}

void process_runtimes_want_names(struct process_runtimes *runtimes, uint64_t serial)
{
	if (runtimes->wanted_for != serial)
		notify(runtimes, RUNTIME_NAMES_WANTED);
	runtimes->wanted_for = serial;
}

bool process_runtimes_are_busy(const struct process_runtimes *runtimes)
{
	for_each_source(source, runtimes)
		if (source->state && source->names->is_busy(source->state))
			return true;
	return false;
}

enum runtime_names_state process_runtimes_names_state(const struct process_runtimes *runtimes)
{
	enum runtime_names_state state = RUNTIME_NAMES_ABSENT;

	for_each_source(source, runtimes)
		if (source->state)
			state = MAX(state, source->names->state_of(source->state));
	return state;
}

bool process_runtimes_find(const struct process_runtimes *runtimes, uint64_t address,
			   struct runtime_symbol *symbol)
{
	for_each_source(source, runtimes)
		if (source->state && source->names->find(source->state, address, symbol))
			return true;
	return false;
}
