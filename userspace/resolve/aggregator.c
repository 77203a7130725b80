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

struct intake {
	struct intake_parts parts;
	struct table traces; /* by BPF's key */
	struct table subjects; /* by the address of their process */
	struct batch *batch;
	size_t trace_bytes;
	uint64_t drain;
	uint64_t counted, lost;
	uint32_t mount_namespace;
	size_t unknown_count;
	uint64_t unknown_keys[MAX_UNKNOWN_KEYS]; /* in place: they come of a lack of memory */
};

struct intake *intake_new(const struct intake_parts *parts)
{
	struct intake *intake = calloc(1, sizeof(*intake));
	struct stat namespace;

	if (!intake)
		return NULL;
	intake->parts = *parts;
	if (!stat("/proc/self/ns/mnt", &namespace))
		intake->mount_namespace = namespace.st_ino;
	return intake;
}

void intake_free(struct intake *intake)
{
	if (!intake)
		return;
	batch_free(intake->batch);
	table_for_each(slot, &intake->traces)
		trace_drop(slot->value);
	table_for_each(slot, &intake->subjects)
		subject_drop(slot->value);
	table_free(&intake->traces);
	table_free(&intake->subjects);
	free(intake);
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

size_t intake_record_size(const void *data, size_t size)
{
	size_t whole = size < sizeof(struct stack_record) ? SIZE_MAX : stack_record_size(data);

	return whole <= size ? whole : 0;
}

static struct subject *find_subject(struct intake *intake, struct process *process)
{
	struct subject *subject = table_get(&intake->subjects, (uintptr_t)process);

	if (subject)
		return subject;
	subject = subject_new(process);
	if (subject && table_put(&intake->subjects, (uintptr_t)process, subject)) {
		subject_drop(subject);
		return NULL;
	}
	return subject;
}

static void lose(struct intake *intake, pid_t pid, const char *comm, enum loss_cause cause,
		 uint64_t value)
{
	struct process *process = process_table_find(intake->parts.processes, pid);
	struct batch_loss loss = { .pid = pid, .cause = cause, .value = value };

	loss.subject = table_get(&intake->subjects, (uintptr_t)process);
	memcpy(loss.comm, comm, strnlen(comm, COMM_SIZE));
	batch_add_loss(intake->batch, &loss);
	intake->counted += value;
	intake->lost += value;
}

static void count(struct intake *intake, struct trace *trace, const struct count *amount,
		  bool is_unsure)
{
	trace->drain = intake->drain;
	batch_add(intake->batch, trace, amount, is_unsure);
	intake->counted += amount->value;
}

/* Whether BPF may have walked through a frame by the rows of the code that was there before. */
static bool is_walked_stale(const struct trace *trace, const struct backing *backing)
{
	return backing && backing->replaced_sampled && trace->generation &&
	       trace->generation <= trace->subject->process->retired_generation;
}

/* A mapping shows its file as that is now, so samples from now on get a backing of their own. */
static const struct mapping *find_mapping(struct intake *intake, struct process *process,
					  uint64_t address, uint64_t time)
{
	const struct mapping *mapping = address_space_find(process->space, address, time);
	struct process_event anew = { .type = PROCESS_MAPPED, .pid = process->pid, .time = time };

	if (!mapping || !location_is_rewritten(&(struct location){ mapping->backing, 0 }) ||
	    time < mapping->backing->time + REWRITE_PAUSE ||
	    !process_table_is_current(intake->parts.processes, process))
		return mapping;
	anew.entry = mapping->backing->entry;
	anew.entry.offset += mapping->start - anew.entry.start;
	anew.entry.start = mapping->start;
	anew.entry.end = mapping->end;
	process_table_apply(intake->parts.processes, &anew);
	return address_space_find(process->space, address, time);
}

static void bind_user_frames(struct intake *intake, struct trace *trace, uint64_t time)
{
	struct process *process = trace->subject->process;

	for (size_t depth = trace->kernel_depth; depth < trace->frames.count; depth++) {
		struct location *place = &trace->frames.items[depth];
		const struct mapping *mapping =
			find_mapping(intake, process, location_instruction(place), time);

		/* A walk that did not reach the root has left the stack where it left the code. */
		if (!mapping && depth > trace->kernel_depth && trace->end != STACK_COMPLETE) {
			trace->frames.count = depth;
			trace->end = STACK_NOT_CODE;
			return;
		}
		if (!mapping)
			continue;
		place->backing = backing_hold(mapping->backing);
		location_bind(place, intake->parts.modules, process);
		if (!place->backing->is_file)
			trace->subject->owner.runs_jit_code = true;
		if ((depth + 1 < trace->frames.count || trace->end != STACK_PENDING) &&
		    is_walked_stale(trace, place->backing)) {
			trace->frames.count = depth + 1;
			trace->end = STACK_CODE_REPLACED;
			return;
		}
	}
}

static void add_futex_file(struct intake *intake, struct trace *trace)
{
	const struct process *process = trace->subject->process;
	const struct mapping *mapping = address_space_file_below(process->space, trace->futex);

	if (!mapping)
		return;
	trace->futex_file.backing = backing_hold(mapping->backing);
	location_bind(&trace->futex_file, intake->parts.modules, process);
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
static void secure_program(struct intake *intake, const struct process *process)
{
	struct backing *program = mapped_after(process->space, process->exec_time - 1);
	struct backing *next = program ? mapped_after(process->space, program->time) : NULL;
	bool is_on_volume =
		next && next->entry.inode && next->entry.device != program->entry.device;

	location_bind(&(struct location){ program, 0 }, intake->parts.modules, process);
	for (int i = 0; is_on_volume && next && i < MAX_EARLY_FILES; i++) {
		if (next->entry.device == program->entry.device)
			location_bind(&(struct location){ next, 0 }, intake->parts.modules,
				      process);
		next = mapped_after(process->space, next->time);
	}
}

/* A /tmp that is not ours can be reached only while its process lives. */
static void secure_perf_map(const struct intake *intake, struct subject *subject, bool ran_jit_code)
{
	bool is_elsewhere = subject->owner.mount_namespace != intake->mount_namespace;

	if (subject->owner.runs_jit_code != ran_jit_code || (is_elsewhere && !subject->perf_map))
		subject_refresh_map(subject, intake->parts.namer->perf_maps);
}

/* The process has the mappings of the sample's time. Takes over a reference to the trace. */
static void take_mappings(void *context, void *item, uint64_t time)
{
	struct intake *intake = context;
	struct trace *trace = item;
	struct subject *subject = trace->subject;
	bool ran_jit_code = subject->owner.runs_jit_code;

	trace->spoiled |= subject->process->is_silent;
	bind_user_frames(intake, trace, time);
	if (subject->process->exec_time && time < subject->process->exec_time + SHORT_LIFE)
		secure_program(intake, subject->process);
	if (trace->futex)
		add_futex_file(intake, trace);
	finisher_start(trace);
	secure_perf_map(intake, subject, ran_jit_code);
	if (subject->owner.runs_jit_code)
		subject_check_jit(subject, intake->parts.pool);
	trace_drop(trace);
}

void intake_end_process(struct intake *intake, const struct process *process)
{
	struct subject *subject = table_get(&intake->subjects, (uintptr_t)process);

	if (subject && subject->perf_map && perf_map_holds_mounts(subject->perf_map))
		subject_refresh_map(subject, intake->parts.namer->perf_maps);
}

static struct trace *add_trace(struct intake *intake, struct process *process,
			       const struct stack_record *record)
{
	struct subject *subject = find_subject(intake, process);
	struct process_waiter waiter = { take_mappings, intake, NULL, record->time };
	struct trace *trace;

	if (!subject || intake->trace_bytes > MAX_TRACE_BYTES)
		return NULL;
	cgroup_labels_parse(&subject->labels, cgroup_names(record), record->cgroup_size);
	trace = trace_new(subject, record, (const uint64_t *)(record + 1));
	if (!trace || table_put(&intake->traces, record->key, trace)) {
		trace_drop(trace);
		return NULL;
	}
	if (record->user_depth) {
		subject_update(subject, &record->task);
		if (trace->end == STACK_PENDING)
			finisher_add(intake->parts.finisher, trace, record, resume_of(record));
		waiter.item = trace_hold(trace);
		if (process_table_await(process, &waiter)) {
			finisher_give_up(trace);
			trace_drop(trace);
		}
	}
	intake->trace_bytes += trace_size(trace);
	return trace;
}

struct process *intake_add_stack(struct intake *intake, const struct stack_record *record)
{
	struct location leaf = { NULL, record->user_depth ? user_frames(record)[0] : 0 };
	uint64_t address = location_instruction(&leaf);
	struct process *process =
		process_table_sampled(intake->parts.processes, &record->task,
				      record->user_depth ? &address : NULL, record->time);
	struct trace *trace = table_get(&intake->traces, record->key);

	if (!trace && process)
		trace = add_trace(intake, process, record);
	if (!trace) {
		lose(intake, (pid_t)record->task.pid, record->task.comm, LOSS_NO_MEMORY,
		     record->samples);
		return NULL;
	}
	trace->time = record->time;
	for (size_t depth = 0; depth < trace->kernel_depth; depth++)
		kernel_symbols_want(intake->parts.namer->kernel,
				    trace->frames.items[depth].frame - (depth > 0), record->time);
	count(intake, trace, &(struct count){ .value = record->samples }, false);
	return record->user_depth ? process : NULL;
}

void intake_add_count(struct intake *intake, uint64_t key, const struct count *amount)
{
	struct trace *trace = table_get(&intake->traces, key);
	const struct process *process = trace ? trace->subject->process : NULL;

	if (!trace && intake->unknown_count < MAX_UNKNOWN_KEYS)
		intake->unknown_keys[intake->unknown_count++] = key;
	/* A wait keeps its key for as long as it lasts, with the stack that it began with. */
	if (!trace)
		lose(intake, 0, "", LOSS_NO_MEMORY, amount->value);
	else if (!intake->parts.counts_waits && trace_is_doubtful(trace))
		lose(intake, process->pid, trace->comm, LOSS_STALE_MAPPINGS, amount->value);
	else
		count(intake, trace, amount, !intake->parts.counts_waits && process->scan);
}

void intake_add_loss(struct intake *intake, const struct loss_key *key, uint64_t value)
{
	lose(intake, (pid_t)key->pid, key->comm, LOSS_BUFFER_FULL, value);
}

static bool is_heard_of(const struct intake *intake, const struct trace *trace)
{
	return trace->drain + 1 >= intake->drain;
}

static bool is_spoiled(const struct trace *trace)
{
	return (trace->spoiled || trace->end == STACK_NO_SNAPSHOT) &&
	       !trace->subject->process->is_silent;
}

void intake_for_each_spoiled(struct intake *intake, void (*visit)(void *context, uint64_t key),
			     void *context)
{
	while (intake->unknown_count)
		visit(context, intake->unknown_keys[--intake->unknown_count]);
	table_for_each(slot, &intake->traces)
		if (is_heard_of(intake, slot->value) && is_spoiled(slot->value))
			visit(context, slot->key);
}

void intake_end_drain(struct intake *intake)
{
	intake->drain++;
}

static bool drop_if_unheard_of(void *value, void *context)
{
	struct trace *trace = value;
	struct intake *intake = context;

	if (is_heard_of(intake, trace))
		return false;
	trace_drop(trace);
	return true;
}

/* A perf map is kept while its process lives, so that it need not be read again. */
static bool drop_if_idle(void *value, void *context __attribute__((unused)))
{
	struct subject *subject = value;

	if (subject->references > 1 ||
	    (!subject->process->end_time && subject_map_state(subject) != PERF_MAP_ABSENT))
		return false;
	subject_drop(subject);
	return true;
}

int intake_next_batch(struct intake *intake, uint64_t time, struct batch **closed)
{
	struct batch *next = batch_new(intake->batch ? intake->batch->serial + 1 : 1, time);

	if (!next)
		return -ENOMEM;
	*closed = intake->batch;
	intake->batch = next;
	if (*closed) {
		(*closed)->end = time;
		(*closed)->wall_start = clock_wall_at((*closed)->start);
	}
	intake->trace_bytes = 0;
	table_remove_if(&intake->traces, drop_if_unheard_of, intake);
	table_remove_if(&intake->subjects, drop_if_idle, NULL);
	return 0;
}

void intake_totals(const struct intake *intake, uint64_t *counted, uint64_t *lost)
{
	*counted = intake->counted;
	*lost = intake->lost;
}
