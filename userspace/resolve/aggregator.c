#include "resolve/aggregator.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/table.h"

/* What the new stacks of an interval may take. More are counted as lost. */
#define MAX_TRACE_BYTES (256 * MIB)

/* For this long after an exec, its first files are opened before a stack needs them. */
#define SHORT_LIFE SECOND
#define MAX_EARLY_FILES 24

/* How often a file that keeps being written to is looked at. */
#define REWRITE_PAUSE (250 * MILLISECOND)

/* More are left for a later drain, at which a wait that goes on is counted again. */
#define MAX_UNKNOWN_KEYS 1024

struct aggregator {
	struct aggregator_parts parts;
	struct table traces; /* by BPF's key */
	struct table sampled; /* by the address of their process */
	struct interval *interval;
	size_t trace_bytes;
	uint64_t drain;
	uint64_t counted, lost;
	uint32_t mount_namespace;
	size_t unknown_count;
	uint64_t unknown_keys[MAX_UNKNOWN_KEYS]; /* in place: they come of a lack of memory */
};

struct aggregator *aggregator_new(const struct aggregator_parts *parts)
{
	struct aggregator *aggregator = calloc(1, sizeof(*aggregator));
	struct stat namespace;

	if (!aggregator)
		return NULL;
	aggregator->parts = *parts;
	if (!stat("/proc/self/ns/mnt", &namespace))
		aggregator->mount_namespace = namespace.st_ino;
	return aggregator;
}

void aggregator_free(struct aggregator *aggregator)
{
	if (!aggregator)
		return;
	interval_free(aggregator->interval);
	table_for_each(slot, &aggregator->traces)
		trace_drop(slot->value);
	table_for_each(slot, &aggregator->sampled)
		sampled_process_drop(slot->value);
	table_free(&aggregator->traces);
	table_free(&aggregator->sampled);
	free(aggregator);
}

static const uint64_t *user_frames(const struct stack_record *record)
{
	return (const uint64_t *)(record + 1) + record->kernel_depth;
}

static const struct stack_resume *resume_of(const struct stack_record *record)
{
	return (const struct stack_resume *)(user_frames(record) + record->user_depth);
}

static const char *cgroup_names(const struct stack_record *record)
{
	return (const char *)(resume_of(record) + (record->end == STACK_PENDING));
}

size_t aggregator_record_size(const void *data, size_t size)
{
	size_t whole = size < sizeof(struct stack_record) ? SIZE_MAX : stack_record_size(data);

	return whole <= size ? whole : 0;
}

static struct sampled_process *find_process(struct aggregator *aggregator, struct process *process)
{
	struct sampled_process *sampled = table_get(&aggregator->sampled, (uintptr_t)process);

	if (sampled)
		return sampled;
	sampled = sampled_process_new(process);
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
	struct interval_loss loss = { .pid = pid, .cause = cause, .value = value };

	loss.sampled = table_get(&aggregator->sampled, (uintptr_t)process);
	memcpy(loss.comm, comm, strnlen(comm, COMM_SIZE));
	interval_add_loss(aggregator->interval, &loss);
	aggregator->counted += value;
	aggregator->lost += value;
}

static void count(struct aggregator *aggregator, struct trace *trace, const struct count *amount,
		  bool is_unsure)
{
	trace->drain = aggregator->drain;
	interval_add(aggregator->interval, trace, amount, is_unsure);
	aggregator->counted += amount->value;
}

/* Whether BPF may have walked through a frame by the rows of the code that was there before. */
static bool is_walked_stale(const struct trace *trace, const struct backing *backing)
{
	return backing && backing->replaced_sampled && trace->generation &&
	       trace->generation <= trace->sampled->process->retired_generation;
}

/* A mapping shows its file as that is now, so samples from now on get a backing of their own. */
static const struct mapping *find_mapping(struct aggregator *aggregator, struct process *process,
					  uint64_t address, uint64_t time)
{
	const struct mapping *mapping = address_space_find(process->space, address, time);
	struct process_event anew = { .type = PROCESS_MAPPED, .pid = process->pid, .time = time };

	if (!mapping || !location_is_rewritten(&(struct location){ mapping->backing, 0 }) ||
	    time < mapping->backing->time + REWRITE_PAUSE ||
	    !process_table_is_current(aggregator->parts.processes, process))
		return mapping;
	anew.entry = mapping->backing->entry;
	anew.entry.offset += mapping->start - anew.entry.start;
	anew.entry.start = mapping->start;
	anew.entry.end = mapping->end;
	process_table_apply(aggregator->parts.processes, &anew);
	return address_space_find(process->space, address, time);
}

static void bind_user_frames(struct aggregator *aggregator, struct trace *trace, uint64_t time)
{
	struct process *process = trace->sampled->process;

	for (size_t depth = trace->kernel_depth; depth < trace->frames.count; depth++) {
		struct location *place = &trace->frames.items[depth];
		const struct mapping *mapping =
			find_mapping(aggregator, process, location_instruction(place), time);

		/* A walk that did not reach the root has left the stack where it left the code. */
		if (!mapping && depth > trace->kernel_depth && trace->end != STACK_COMPLETE) {
			trace->frames.count = depth;
			trace->end = STACK_NOT_CODE;
			return;
		}
		if (!mapping)
			continue;
		place->backing = backing_hold(mapping->backing);
		location_bind(place, aggregator->parts.modules, process);
		if (!place->backing->is_file)
			trace->sampled->owner.runs_jit_code = true;
		if ((depth + 1 < trace->frames.count || trace->end != STACK_PENDING) &&
		    is_walked_stale(trace, place->backing)) {
			trace->frames.count = depth + 1;
			trace->end = STACK_CODE_REPLACED;
			return;
		}
	}
}

static void add_futex_file(struct aggregator *aggregator, struct trace *trace)
{
	const struct process *process = trace->sampled->process;
	const struct mapping *mapping = address_space_file_below(process->space, trace->futex);

	if (!mapping)
		return;
	trace->futex_file.backing = backing_hold(mapping->backing);
	location_bind(&trace->futex_file, aggregator->parts.modules, process);
}

/* The backing that was mapped first after a time, or NULL. */
static struct backing *mapped_after(const struct address_space *space, uint64_t time)
{
	size_t count;
	const struct mapping *mappings = address_space_mappings(space, &count);
	struct backing *first = NULL;

	for (size_t i = 0; i < count; i++)
		if (mappings[i].backing->time > time &&
		    (!first || mappings[i].backing->time < first->time))
			first = mappings[i].backing;
	return first;
}

/*
 * A walk may get to a file only when a short program and its mount are gone. So this opens the
 * program, which the kernel maps first and nearly every stack leads to. If that lies on another
 * device than the loader, which comes second, it also opens the libraries that lie with it.
 */
static void secure_program(struct aggregator *aggregator, const struct process *process)
{
	struct backing *program = mapped_after(process->space, process->exec_time - 1);
	struct backing *next = program ? mapped_after(process->space, program->time) : NULL;
	bool is_on_volume =
		next && next->entry.inode && next->entry.device != program->entry.device;

	location_bind(&(struct location){ program, 0 }, aggregator->parts.modules, process);
	for (int i = 0; is_on_volume && next && i < MAX_EARLY_FILES; i++) {
		if (next->entry.device == program->entry.device)
			location_bind(&(struct location){ next, 0 }, aggregator->parts.modules,
				      process);
		next = mapped_after(process->space, next->time);
	}
}

/* A /tmp that is not ours can be reached only while its process lives. */
static void secure_perf_map(const struct aggregator *aggregator, struct sampled_process *sampled,
			    bool ran_jit_code)
{
	bool is_elsewhere = sampled->owner.mount_namespace != aggregator->mount_namespace;

	if (sampled->owner.runs_jit_code != ran_jit_code || (is_elsewhere && !sampled->perf_map))
		sampled_process_refresh_map(sampled, aggregator->parts.symbolizer->perf_maps);
}

/* The process has the mappings of the sample's time. Takes over a reference to the trace. */
static void take_mappings(void *context, void *item, uint64_t time)
{
	struct aggregator *aggregator = context;
	struct trace *trace = item;
	struct sampled_process *sampled = trace->sampled;
	bool ran_jit_code = sampled->owner.runs_jit_code;

	trace->spoiled |= sampled->process->is_silent;
	bind_user_frames(aggregator, trace, time);
	if (sampled->process->exec_time && time < sampled->process->exec_time + SHORT_LIFE)
		secure_program(aggregator, sampled->process);
	if (trace->futex)
		add_futex_file(aggregator, trace);
	deferred_unwind_start(trace);
	secure_perf_map(aggregator, sampled, ran_jit_code);
	if (sampled->owner.runs_jit_code)
		sampled_process_check_jit(sampled, aggregator->parts.pool);
	trace_drop(trace);
}

void aggregator_end_process(struct aggregator *aggregator, const struct process *process)
{
	struct sampled_process *sampled = table_get(&aggregator->sampled, (uintptr_t)process);

	if (sampled && sampled->perf_map && perf_map_holds_mounts(sampled->perf_map))
		sampled_process_refresh_map(sampled, aggregator->parts.symbolizer->perf_maps);
}

static struct trace *add_trace(struct aggregator *aggregator, struct process *process,
			       const struct stack_record *record)
{
	struct sampled_process *sampled = find_process(aggregator, process);
	struct process_waiter waiter = { take_mappings, aggregator, NULL, record->time };
	struct trace *trace;

	if (!sampled || aggregator->trace_bytes > MAX_TRACE_BYTES)
		return NULL;
	cgroup_labels_parse(&sampled->labels, cgroup_names(record), record->cgroup_size);
	trace = trace_new(sampled, record, (const uint64_t *)(record + 1));
	if (!trace || table_put(&aggregator->traces, record->key, trace)) {
		trace_drop(trace);
		return NULL;
	}
	if (record->user_depth) {
		sampled_process_update(sampled, &record->task);
		if (trace->end == STACK_PENDING)
			deferred_unwind_add(aggregator->parts.unwinder, trace, record,
					    resume_of(record));
		waiter.item = trace_hold(trace);
		if (process_table_await(process, &waiter)) {
			deferred_unwind_give_up(trace);
			trace_drop(trace);
		}
	}
	aggregator->trace_bytes += trace_size(trace);
	return trace;
}

struct process *aggregator_add_stack(struct aggregator *aggregator,
				     const struct stack_record *record)
{
	struct location leaf = { NULL, record->user_depth ? user_frames(record)[0] : 0 };
	uint64_t address = location_instruction(&leaf);
	struct process *process =
		process_table_sampled(aggregator->parts.processes, &record->task,
				      record->user_depth ? &address : NULL, record->time);
	struct trace *trace = table_get(&aggregator->traces, record->key);

	if (!trace && process)
		trace = add_trace(aggregator, process, record);
	if (!trace) {
		lose(aggregator, (pid_t)record->task.pid, record->task.comm, LOSS_NO_MEMORY,
		     record->samples);
		return NULL;
	}
	trace->time = record->time;
	for (size_t depth = 0; depth < trace->kernel_depth; depth++)
		kernel_symbols_want(aggregator->parts.symbolizer->kernel,
				    trace->frames.items[depth].frame - (depth > 0), record->time);
	count(aggregator, trace, &(struct count){ .value = record->samples }, false);
	return record->user_depth ? process : NULL;
}

void aggregator_add_count(struct aggregator *aggregator, uint64_t key, const struct count *amount)
{
	struct trace *trace = table_get(&aggregator->traces, key);
	const struct process *process = trace ? trace->sampled->process : NULL;

	if (!trace && aggregator->unknown_count < MAX_UNKNOWN_KEYS)
		aggregator->unknown_keys[aggregator->unknown_count++] = key;
	/* A wait keeps its key for as long as it lasts, with the stack that it began with. */
	if (!trace)
		lose(aggregator, 0, "", LOSS_NO_MEMORY, amount->value);
	else if (!aggregator->parts.counts_waits && trace_is_doubtful(trace))
		lose(aggregator, process->pid, trace->comm, LOSS_STALE_MAPPINGS, amount->value);
	else
		count(aggregator, trace, amount, !aggregator->parts.counts_waits && process->scan);
}

void aggregator_add_loss(struct aggregator *aggregator, const struct loss_key *key, uint64_t value)
{
	lose(aggregator, (pid_t)key->pid, key->comm, LOSS_BUFFER_FULL, value);
}

static bool is_heard_of(const struct aggregator *aggregator, const struct trace *trace)
{
	return trace->drain + 1 >= aggregator->drain;
}

static bool is_spoiled(const struct trace *trace)
{
	return (trace->spoiled || trace->end == STACK_NO_SNAPSHOT) &&
	       !trace->sampled->process->is_silent;
}

void aggregator_for_each_spoiled(struct aggregator *aggregator,
				 void (*visit)(void *context, uint64_t key), void *context)
{
	while (aggregator->unknown_count)
		visit(context, aggregator->unknown_keys[--aggregator->unknown_count]);
	table_for_each(slot, &aggregator->traces)
		if (is_heard_of(aggregator, slot->value) && is_spoiled(slot->value))
			visit(context, slot->key);
}

void aggregator_end_drain(struct aggregator *aggregator)
{
	aggregator->drain++;
}

static bool drop_if_unheard_of(void *value, void *context)
{
	struct trace *trace = value;
	struct aggregator *aggregator = context;

	if (is_heard_of(aggregator, trace))
		return false;
	trace_drop(trace);
	return true;
}

/* A perf map is kept while its process lives, so that it need not be read again. */
static bool drop_if_idle(void *value, void *context __attribute__((unused)))
{
	struct sampled_process *sampled = value;

	if (sampled->references > 1 ||
	    (!sampled->process->end_time && sampled_process_map_state(sampled) != PERF_MAP_ABSENT))
		return false;
	sampled_process_drop(sampled);
	return true;
}

int aggregator_next_interval(struct aggregator *aggregator, uint64_t time, struct interval **closed)
{
	struct interval *next =
		interval_new(aggregator->interval ? aggregator->interval->serial + 1 : 1, time);

	if (!next)
		return -ENOMEM;
	*closed = aggregator->interval;
	aggregator->interval = next;
	if (*closed) {
		(*closed)->end = time;
		(*closed)->wall_start = clock_wall_at((*closed)->start);
	}
	aggregator->trace_bytes = 0;
	table_remove_if(&aggregator->traces, drop_if_unheard_of, aggregator);
	table_remove_if(&aggregator->sampled, drop_if_idle, NULL);
	return 0;
}

void aggregator_totals(const struct aggregator *aggregator, uint64_t *counted, uint64_t *lost)
{
	*counted = aggregator->counted;
	*lost = aggregator->lost;
}
