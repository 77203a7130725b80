#include "resolve/aggregator.h"

#include <errno.h>

#include "base/table.h"

/* What the new stacks of an interval may take. More are counted as lost. */
#define MAX_TRACE_BYTES (256 * MIB)

/* More are left for a later drain, at which a wait that goes on is counted again. */
#define MAX_UNKNOWN_KEYS 1024

struct known_stack {
	struct trace *trace;
	uint64_t drain; /* the last one that had word of it */
	struct interval_place place;
};

struct aggregator {
	struct aggregator_parts parts;
	struct table stacks; /* by BPF's key */
	struct table sampled; /* struct sampled_process, by the address of its process */
	struct interval *interval;
	size_t trace_bytes;
	uint64_t drain, lost;
	size_t unknown_count;
	uint64_t unknown_keys[MAX_UNKNOWN_KEYS]; /* in place: they come of a lack of memory */
};

struct aggregator *aggregator_new(const struct aggregator_parts *parts)
{
	struct aggregator *aggregator = calloc(1, sizeof(*aggregator));

	if (aggregator)
		aggregator->parts = *parts;
	return aggregator;
}

static void free_stack(struct known_stack *stack)
{
	trace_drop(stack->trace);
	free(stack);
}

void aggregator_free(struct aggregator *aggregator)
{
	if (!aggregator)
		return;
	interval_free(aggregator->interval);
	table_for_each(slot, &aggregator->stacks)
		free_stack(slot->value);
	table_for_each(slot, &aggregator->sampled)
		sampled_process_drop(slot->value);
	table_free(&aggregator->stacks);
	table_free(&aggregator->sampled);
	free(aggregator);
}

static struct sampled_process *find_process(struct aggregator *aggregator, struct process *process)
{
	struct sampled_process *sampled = table_get(&aggregator->sampled, (uintptr_t)process);

	if (sampled)
		return sampled;
	sampled = sampled_process_new(process, aggregator->parts.runtimes);
	if (sampled && table_put(&aggregator->sampled, (uintptr_t)process, sampled)) {
		sampled_process_drop(sampled);
		return NULL;
	}
	return sampled;
}

static void lose(struct aggregator *aggregator, pid_t pid, const char *comm, enum loss_cause cause,
		 uint64_t value)
{
	struct process *process = process_table_find(aggregator->parts.processes, pid);

	interval_add_loss(aggregator->interval, table_get(&aggregator->sampled, (uintptr_t)process),
			  pid, comm, cause, value);
	aggregator->lost += value;
}

static void count(struct aggregator *aggregator, struct known_stack *stack,
		  const struct count *amount, bool is_unsure)
{
	stack->drain = aggregator->drain;
	interval_add(aggregator->interval, stack->trace, &stack->place, amount, is_unsure);
}

/* The process has the mappings of the sample's time. Takes over a reference to the trace. */
static void take_mappings(void *context, void *trace, uint64_t time)
{
	const struct aggregator *aggregator = context;
	bool has_jit_code = trace_bind(trace, aggregator->parts.bindings, time);

	deferred_unwind_start(aggregator->parts.unwinder, trace);
	process_runtimes_note_stack(trace_runtimes(trace), has_jit_code);
	trace_drop(trace);
}

void aggregator_note_exit(struct aggregator *aggregator, const struct process *process)
{
	struct sampled_process *sampled = table_get(&aggregator->sampled, (uintptr_t)process);

	if (sampled)
		process_runtimes_note_exit(sampled_process_runtimes(sampled));
}

static void await_mappings(struct aggregator *aggregator, struct trace *trace,
			   const struct stack_record *record)
{
	struct process_waiter waiter = { take_mappings, aggregator, trace_hold(trace),
					 record->time };

	if (trace->end == STACK_PENDING)
		deferred_unwind_add(aggregator->parts.unwinder, trace, record);
	if (process_table_await(trace_process(trace), &waiter)) {
		deferred_unwind_give_up(aggregator->parts.unwinder, trace);
		trace_drop(trace);
	}
}

static struct known_stack *add_stack(struct aggregator *aggregator, struct process *process,
				     const struct stack_record *record)
{
	struct sampled_process *sampled = find_process(aggregator, process);
	struct known_stack *stack;

	if (!sampled || aggregator->trace_bytes > MAX_TRACE_BYTES ||
	    !(stack = calloc(1, sizeof(*stack))))
		return NULL;
	sampled_process_update(sampled, record);
	stack->trace = trace_new(sampled, record);
	if (!stack->trace || table_put(&aggregator->stacks, record->key, stack)) {
		free_stack(stack);
		return NULL;
	}
	if (record->user_depth)
		await_mappings(aggregator, stack->trace, record);
	aggregator->trace_bytes += sizeof(*stack) + trace_size(stack->trace);
	return stack;
}

struct process *aggregator_add_stack(struct aggregator *aggregator,
				     const struct stack_record *record)
{
	const __u64 *user_frames = stack_record_frames(record) + record->kernel_depth;
	struct location leaf = { NULL, record->user_depth ? user_frames[0] : 0 };
	uint64_t address = location_instruction(&leaf);
	struct process *process =
		process_table_sampled(aggregator->parts.processes, &record->task,
				      record->user_depth ? &address : NULL, record->time);
	struct known_stack *stack = table_get(&aggregator->stacks, record->key);

	if (!stack && process)
		stack = add_stack(aggregator, process, record);
	if (!stack) {
		lose(aggregator, (pid_t)record->task.pid, record->task.comm, LOSS_NO_MEMORY,
		     record->samples);
		return NULL;
	}
	trace_note_sent(stack->trace, record->time);
	symbolizer_prepare_kernel(aggregator->parts.symbolizer, stack->trace, record->time);
	count(aggregator, stack, &(struct count){ .value = record->samples }, false);
	return record->user_depth ? process : NULL;
}

void aggregator_add_count(struct aggregator *aggregator, uint64_t key, const struct count *amount)
{
	struct known_stack *stack = table_get(&aggregator->stacks, key);
	const struct process *process = stack ? trace_process(stack->trace) : NULL;

	if (!stack && aggregator->unknown_count < MAX_UNKNOWN_KEYS)
		aggregator->unknown_keys[aggregator->unknown_count++] = key;
	/* A wait keeps its key for as long as it lasts, with the stack that it began with. */
	if (!stack)
		lose(aggregator, 0, "", LOSS_NO_MEMORY, amount->value);
	else if (!aggregator->parts.counts_waits && trace_is_doubtful(stack->trace))
		lose(aggregator, process->pid, sample_labels_text(stack->trace->labels, LABEL_COMM),
		     LOSS_STALE_MAPPINGS, amount->value);
	else
		count(aggregator, stack, amount, !aggregator->parts.counts_waits && process->scan);
}

void aggregator_add_loss(struct aggregator *aggregator, const struct loss_key *key, uint64_t value)
{
	lose(aggregator, (pid_t)key->pid, key->comm, LOSS_BUFFER_FULL, value);
}

static bool is_heard_of(const struct aggregator *aggregator, const struct known_stack *stack)
{
	return stack->drain + 1 >= aggregator->drain;
}

static bool is_spoiled(const struct known_stack *stack)
{
	return (stack->trace->spoiled || stack->trace->end == STACK_NO_SNAPSHOT) &&
	       !trace_process(stack->trace)->is_silent;
}

size_t aggregator_list_spoiled(struct aggregator *aggregator, uint64_t *keys, size_t room)
{
	size_t listed = 0;

	while (listed < room && aggregator->unknown_count)
		keys[listed++] = aggregator->unknown_keys[--aggregator->unknown_count];
	table_for_each(slot, &aggregator->stacks)
		if (listed < room && is_heard_of(aggregator, slot->value) &&
		    is_spoiled(slot->value))
			keys[listed++] = slot->key;
	return listed;
}

void aggregator_end_drain(struct aggregator *aggregator)
{
	aggregator->drain++;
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

uint64_t aggregator_lost(const struct aggregator *aggregator)
{
	return aggregator->lost;
}
