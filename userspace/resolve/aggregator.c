/* The stacks by BPF's key. Their counts go into the open interval. */
#include <errno.h>

#include "base/log.h"
#include "proc/process_name.h"
#include "resolve/resolver_private.h"

/* What the new stacks of an interval may take. More are counted as lost. */
#define MAX_TRACE_BYTES (256 * MIB)

struct known_stack {
	struct trace *trace;
	uint64_t drain; /* the last one that had word of it */
	struct interval_place place;
	bool is_ignored; /* it is of a container's unit with the name of the target */
};

static void free_stack(struct known_stack *stack)
{
	trace_drop(stack->trace);
	free(stack);
}

void aggregator_free(struct aggregator *aggregator)
{
	interval_free(aggregator->interval);
	table_for_each(slot, &aggregator->stacks)
		free_stack(slot->value);
	table_for_each(slot, &aggregator->sampled)
		sampled_process_drop(slot->value);
	table_free(&aggregator->stacks);
	table_free(&aggregator->sampled);
}

static struct sampled_process *find_process(struct resolver *resolver, struct process *process)
{
	struct sampled_process *sampled =
		table_get(&resolver->aggregator.sampled, (uintptr_t)process);

	if (sampled)
		return sampled;
	sampled = sampled_process_new(process, &resolver->runtimes);
	if (sampled && table_put(&resolver->aggregator.sampled, (uintptr_t)process, sampled)) {
		sampled_process_drop(sampled);
		return NULL;
	}
	return sampled;
}

static void lose(struct resolver *resolver, pid_t pid, const char *comm, enum loss_cause cause,
		 bool is_wait, uint64_t value)
{
	struct process *process = process_table_find(resolver->config.processes, pid);
	struct sampled_process *sampled =
		table_get(&resolver->aggregator.sampled, (uintptr_t)process);

	interval_add_loss(resolver->aggregator.interval,
			  (struct interval_loss){ sampled, pid, "", cause, is_wait, value }, comm);
	resolver->aggregator.lost += is_wait ? 0 : value;
}

static void count(struct aggregator *aggregator, struct known_stack *stack,
		  struct known_stack *waker, const struct count *amount, bool is_unsure)
{
	stack->drain = aggregator->drain;
	if (waker && !stack->is_ignored)
		interval_add_woken(aggregator->interval, stack->trace, waker->trace, &waker->place,
				   amount);
	else if (!stack->is_ignored)
		interval_add(aggregator->interval, stack->trace, &stack->place, amount, is_unsure);
}

/* The process has the mappings of the sample's time. Takes over a reference to the trace. */
static void take_mappings(void *context, void *item, uint64_t time)
{
	const struct resolver *resolver = context;
	struct trace *trace = item;
	const struct runtime_target *target = sampled_process_target(trace->sampled);
	bool has_jit_code = trace_bind(trace, resolver->bindings, time);

	interpreter_set_examine(resolver->symbolizer.interpreters, trace_process(trace),
				target->layout, target->executable,
				trace->runtime_fault == RUNTIME_NOT_WALKED);
	process_name_complete(resolver->config.processes, trace_process(trace), target->tid,
			      target->layout);
	deferred_unwind_start(resolver->unwinder, trace);
	sampled_process_note_stack(trace->sampled, has_jit_code);
	trace_drop(trace);
}

void resolver_note_exit(struct resolver *resolver, const struct process *process)
{
	struct sampled_process *sampled =
		table_get(&resolver->aggregator.sampled, (uintptr_t)process);

	if (sampled)
		sampled_process_note_exit(sampled);
}

static void await_mappings(struct resolver *resolver, struct trace *trace,
			   const struct stack_record *record)
{
	struct process_waiter waiter = { take_mappings, resolver, trace_hold(trace), record->time };

	if (resolver->config.runtimes)
		runtime_frames_attach(resolver->runtime_frames, trace, record);
	if (trace->end == STACK_PENDING)
		deferred_unwind_add(resolver->unwinder, trace, record);
	if (process_table_await(trace_process(trace), &waiter)) {
		deferred_unwind_give_up(resolver->unwinder, trace);
		trace_drop(trace);
	}
}

static void warn_of_guest(struct resolver *resolver, const struct cgroup_labels *labels)
{
	if (!resolver->aggregator.warned_of_guest)
		log_warning(
			"%s in a container is not the host's, and is left out: to profile it, add --container %s",
			resolver->config.unit, labels->container);
	resolver->aggregator.warned_of_guest = true;
}

/* Starts what it takes to have the names of its process and its pod. */
static void want_labels(struct resolver *resolver, struct sampled_process *sampled,
			const struct stack_record *record)
{
	struct process *process = sampled_process_get(sampled);

	process_name_take(resolver->config.processes, process, record);
	/* With user frames, that waits for the mappings, which tell whether the process hangs. */
	if (!record->user_depth && (record->flags & STACK_IN_PROGRAM))
		process_name_complete(resolver->config.processes, process, (pid_t)record->task.tid,
				      record->task.layout);
	pod_names_want(&resolver->pods, sampled_process_cgroup(sampled)->pod,
		       sampled_process_cgroup(sampled)->container);
}

static struct known_stack *add_stack(struct resolver *resolver, struct process *process,
				     const struct stack_record *record)
{
	struct sampled_process *sampled = find_process(resolver, process);
	const char *unit = record->flags & STACK_WAKER ? NULL : resolver->config.unit;
	struct known_stack *stack;

	if (!sampled || resolver->aggregator.trace_bytes > MAX_TRACE_BYTES ||
	    !(stack = calloc(1, sizeof(*stack))))
		return NULL;
	stack->is_ignored = !sampled_process_update(sampled, record, unit) && unit &&
			    sampled_process_cgroup(sampled)->container[0];
	if (stack->is_ignored)
		warn_of_guest(resolver, sampled_process_cgroup(sampled));
	want_labels(resolver, sampled, record);
	stack->trace = trace_new(sampled, record);
	if (!stack->trace || table_put(&resolver->aggregator.stacks, record->key, stack)) {
		free_stack(stack);
		return NULL;
	}
	if (record->user_depth)
		await_mappings(resolver, stack->trace, record);
	resolver->aggregator.trace_bytes += sizeof(*stack) + trace_size(stack->trace);
	return stack;
}

const struct process *resolver_add_stack(struct resolver *resolver,
					 const struct stack_record *record)
{
	const __u64 *user_frames = stack_record_frames(record) + record->kernel_depth;
	struct location leaf = { NULL, record->user_depth ? user_frames[0] : 0 };
	uint64_t address = location_instruction(&leaf);
	struct process *process =
		process_table_sampled(resolver->config.processes, &record->task,
				      record->user_depth ? &address : NULL, record->time);
	struct known_stack *stack = table_get(&resolver->aggregator.stacks, record->key);

	if (!stack && process)
		stack = add_stack(resolver, process, record);
	if (!stack) {
		lose(resolver, (pid_t)record->task.pid, record->task.comm, LOSS_NO_MEMORY, false,
		     record->samples);
		return NULL;
	}
	trace_note_sent(stack->trace, record->time);
	symbolizer_prepare_kernel(&resolver->symbolizer, stack->trace, record->time);
	count(&resolver->aggregator, stack, NULL, &(struct count){ .value = record->samples },
	      false);
	return record->user_depth ? process : NULL;
}

void resolver_add_count(struct resolver *resolver, uint64_t key, uint64_t waker,
			const struct count *amount)
{
	struct aggregator *aggregator = &resolver->aggregator;
	struct known_stack *stack = table_get(&aggregator->stacks, key);
	const struct process *process = stack ? trace_process(stack->trace) : NULL;
	bool counts_waits = key & KEY_OF_WAIT;

	if (!stack && counts_waits && aggregator->unknown_count < MAX_UNKNOWN_KEYS)
		aggregator->unknown_keys[aggregator->unknown_count++] = key;
	/* A wait keeps its key for as long as it lasts, with the stack that it began with. */
	if (!stack)
		lose(resolver, 0, "", LOSS_NO_MEMORY, counts_waits, amount->value);
	else if (!counts_waits && trace_is_doubtful(stack->trace))
		lose(resolver, process->pid, sample_labels_text(stack->trace->labels, LABEL_COMM),
		     LOSS_STALE_MAPPINGS, false, amount->value);
	else
		count(aggregator, stack, waker ? table_get(&aggregator->stacks, waker) : NULL,
		      amount, !counts_waits && process->scan);
}

void resolver_add_loss(struct resolver *resolver, const struct loss_key *key, uint64_t value)
{
	lose(resolver, (pid_t)key->pid, key->comm, LOSS_BUFFER_FULL, key->is_wait, value);
}

static bool is_heard_of(const struct aggregator *aggregator, const struct known_stack *stack)
{
	return stack->drain + 1 >= aggregator->drain;
}

static bool is_spoiled(const struct resolver *resolver, const struct known_stack *stack)
{
	return (stack->trace->spoiled || stack->trace->end == STACK_NO_SNAPSHOT ||
		runtime_frames_were_missed(resolver->runtime_frames, stack->trace)) &&
	       !trace_process(stack->trace)->is_silent;
}

size_t resolver_list_spoiled(struct resolver *resolver, uint64_t *keys, size_t room)
{
	struct aggregator *aggregator = &resolver->aggregator;
	size_t listed = 0;

	while (listed < room && aggregator->unknown_count)
		keys[listed++] = aggregator->unknown_keys[--aggregator->unknown_count];
	table_for_each(slot, &aggregator->stacks)
		if (listed < room && (slot->key & KEY_OF_WAIT) &&
		    is_heard_of(aggregator, slot->value) && is_spoiled(resolver, slot->value))
			keys[listed++] = slot->key;
	return listed;
}

void resolver_end_drain(struct resolver *resolver)
{
	resolver->aggregator.drain++;
	runtime_frames_end_drain(resolver->runtime_frames);
}

static bool drop_if_unheard_of(void *stack, void *aggregator)
{
	if (is_heard_of(aggregator, stack))
		return false;
	free_stack(stack);
	return true;
}

static bool drop_if_idle(void *sampled, void *context __attribute__((unused)))
{
	if (!sampled_process_is_idle(sampled))
		return false;
	sampled_process_drop(sampled);
	return true;
}

int aggregator_next_interval(struct aggregator *aggregator, uint64_t time, struct interval **closed)
{
	struct interval *next = interval_begin(aggregator->interval, time);

	if (!next)
		return -ENOMEM;
	*closed = aggregator->interval;
	aggregator->interval = next;
	aggregator->trace_bytes = 0;
	table_remove_if(&aggregator->stacks, drop_if_unheard_of, aggregator);
	table_remove_if(&aggregator->sampled, drop_if_idle, NULL);
	return 0;
}
