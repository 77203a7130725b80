#include "resolve/runtime/interpreters.h"

#include <errno.h>
#include <string.h>
#include <sys/queue.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/table.h"
#include "resolve/runtime/probe.h"

#define MAX_RUNNING_PROBES 4

/* A file may have been only half loaded. The pause before the next try doubles. */
#define FIRST_PAUSE (20 * MILLISECOND)
#define LONGEST_PAUSE HOUR
#define PAUSE_AFTER_HANG MINUTE

/* Beyond these, all are forgotten and learnt again. */
#define MAX_FILES 8192
#define MAX_GUESSES 512

/* A file in which no interpreter was found. */
struct asked_file {
	enum runtime_fault fault;
	uint64_t retry_at, pause;
};

struct known {
	struct interpreter interpreter;
	struct process *process; /* one that has it */
	uint64_t key; /* in BPF's map */
	uint64_t code; /* the address of the interpreter's, or 0 if that is not known */
	struct runtime_table guess;
	bool has_guess; /* that BPF is yet to get */
};

struct probe {
	STAILQ_ENTRY(probe) link;
	struct interpreter_set *set;
	struct process *process;
	uint64_t executable;
	struct probe_request request;
};

struct interpreter_set {
	struct worker_pool *pool;
	unsigned int kinds, running;
	struct table files; /* by file_key() */
	struct table known; /* by key */
	struct table guesses; /* struct runtime_table, by executable */
	struct table probes; /* by the address of their process */
	STAILQ_HEAD(, probe) queue;
	ARRAY(uint64_t) changed; /* keys of BPF's map */
};

struct interpreter_set *interpreter_set_new(struct worker_pool *pool, unsigned int kinds)
{
	struct interpreter_set *set = malloc(sizeof(*set));

	if (set) {
		*set = (struct interpreter_set){ .pool = pool, .kinds = kinds };
		STAILQ_INIT(&set->queue);
	}
	return set;
}

static void free_values(struct table *table)
{
	table_for_each(slot, table)
		free(slot->value);
	table_free(table);
}

void interpreter_set_free(struct interpreter_set *set)
{
	if (!set)
		return;
	table_for_each(slot, &set->probes)
		process_drop(((struct probe *)slot->value)->process);
	table_for_each(slot, &set->known)
		process_drop(((struct known *)slot->value)->process);
	free_values(&set->probes);
	free_values(&set->known);
	free_values(&set->guesses);
	free_values(&set->files);
	array_free(&set->changed);
	free(set);
}

/* The value of a key, which is made and zeroed if there is none. NULL if memory ran out. */
static void *find_or_add(struct table *table, uint64_t key, size_t size)
{
	void *value = table_get(table, key);

	if (!value && (value = calloc(1, size)) && table_put(table, key, value)) {
		free(value);
		return NULL;
	}
	return value;
}

/* An inode may be reused, but hardly for a file whose code has the same size and place. */
static uint64_t file_key(const struct map_entry *code)
{
	return hash_mix(hash_mix(hash_mix(hash_word(code->device), code->inode), code->offset),
			code->end - code->start);
}

static void note_file(struct interpreter_set *set, const struct map_entry *code,
		      enum runtime_fault fault)
{
	struct asked_file *file;

	if (set->files.count >= MAX_FILES)
		free_values(&set->files);
	file = find_or_add(&set->files, file_key(code), sizeof(*file));
	if (!file)
		return;
	file->fault = fault;
	file->pause = MAX(MIN(2 * file->pause, LONGEST_PAUSE),
			  fault == RUNTIME_SLOW ? PAUSE_AFTER_HANG : FIRST_PAUSE);
	file->retry_at = fault == RUNTIME_NOT_EXPORTED ? NEVER : clock_monotonic() + file->pause;
}

/* With no memory for it, the next stack that lacked its table brings it up again. */
static void note_change(struct interpreter_set *set, uint64_t key)
{
	(void)array_push(&set->changed, key);
}

static bool is_loaded(const struct known *known, const struct process *process)
{
	const struct mapping *own = address_space_find(process->space, known->code, NEVER);
	const struct mapping *other = address_space_find(known->process->space, known->code, NEVER);

	return !known->code ||
	       (own && other && file_key(&own->backing->entry) == file_key(&other->backing->entry));
}

/* Forks share the key of their layout, unless one has loaded its interpreter after the fork. */
static uint64_t key_of(const struct interpreter_set *set, const struct process *process,
		       uint64_t layout)
{
	const struct known *shared = table_get(&set->known, layout);
	uint64_t own = runtime_own_key(layout, process->pid);

	return table_get(&set->known, own) || (shared && !is_loaded(shared, process)) ? own :
											layout;
}

/* NULL too if it is that of an earlier fork with the same pid. */
static struct known *find_known(const struct interpreter_set *set, const struct process *process,
				uint64_t layout)
{
	struct known *known = table_get(&set->known, key_of(set, process, layout));

	return known && is_loaded(known, process) ? known : NULL;
}

static void offer_guess(struct interpreter_set *set, struct known *known, uint64_t executable)
{
	struct runtime_table *guess;

	if (!known->has_guess || !executable)
		return;
	known->has_guess = false;
	if (set->guesses.count >= MAX_GUESSES) {
		table_for_each(slot, &set->guesses)
			note_change(set, slot->key);
		free_values(&set->guesses);
	}
	guess = find_or_add(&set->guesses, executable, sizeof(*guess));
	/* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): a false difference is harmless */
	if (guess && memcmp(guess, &known->guess, sizeof(*guess)) != 0) {
		*guess = known->guess;
		note_change(set, executable);
	}
}

static void note_finding(struct probe *probe, const struct probe_reply *reply)
{
	struct interpreter_set *set = probe->set;
	uint64_t key = key_of(set, probe->process, reply->layout);
	struct known *known = find_or_add(&set->known, key, sizeof(*known));

	if (!known)
		return;
	process_drop(known->process);
	*known = (struct known){ { reply->finding, reply->data_end, 0 },
				 process_hold(probe->process),
				 key,
				 reply->code,
				 reply->guess,
				 reply->has_guess && reply->finding.fault == RUNTIME_NO_FAULT };
	note_change(set, key);
	offer_guess(set, known, probe->executable);
}

static void note_reply(struct probe *probe, int status, const struct probe_reply *reply)
{
	const struct probe_request *request = &probe->request;

	for (size_t i = 0; i < request->count; i++) {
		if (status == -ETIMEDOUT)
			note_file(probe->set, &request->files[i], RUNTIME_SLOW);
		else if (!status && (reply->plain | reply->unreadable) >> i & 1)
			note_file(probe->set, &request->files[i],
				  reply->plain >> i & 1 ? RUNTIME_NOT_EXPORTED :
							  RUNTIME_UNREADABLE);
		else if (!status && reply->code == request->files[i].start)
			free(table_remove(&probe->set->files, file_key(&request->files[i])));
	}
	if (!status && reply->found)
		note_finding(probe, reply);
	else if (status == -EPERM && request->layout)
		note_finding(probe, &(struct probe_reply){ request->layout,
							   .finding.fault = RUNTIME_DENIED });
}

/*
 * Files are asked about once they are sampled, and before that if they are named like an
 * interpreter. So is the last, which has the lowest address and is most likely the executable.
 */
static void choose_files(const struct interpreter_set *set, const struct process *process,
			 struct probe_request *request)
{
	size_t count;
	const struct mapping *mappings = address_space_mappings(process->space, &count);

	request->count = 0;
	for (size_t i = 0; i < count && request->count < PROBE_MAX_FILES; i++) {
		const struct backing *backing = mappings[i].backing;
		const struct map_entry *code =
			backing->original ? &backing->original->entry : &backing->entry;
		const struct asked_file *file;

		if (!backing->is_file || !code->inode ||
		    (i + 1 < count && !backing->sampled && !runtime_may_interpret(backing->path)))
			continue;
		file = table_get(&set->files, file_key(code));
		if (!file || (file->retry_at != NEVER && clock_monotonic() >= file->retry_at))
			request->files[request->count++] = *code;
	}
}

static void end_probe(struct probe *probe)
{
	table_remove(&probe->set->probes, (uintptr_t)probe->process);
	process_drop(probe->process);
	free(probe);
}

static void start_probes(struct interpreter_set *set);

static void take_reply(void *context, int status, struct worker_message *reply)
{
	struct probe *probe = context;
	struct interpreter_set *set = probe->set;

	set->running--;
	note_reply(probe, status, reply->data);
	end_probe(probe);
	if (status != -ECANCELED)
		start_probes(set);
}

static void start_probes(struct interpreter_set *set)
{
	while (set->running < MAX_RUNNING_PROBES && !STAILQ_EMPTY(&set->queue)) {
		struct probe *probe = STAILQ_FIRST(&set->queue);
		struct worker_job job = { probe_run, take_reply, probe, PROBE_TIMEOUT, false };
		struct probe_request *request = &probe->request;
		struct worker_message message = { .data = request, .size = sizeof(*request) };

		STAILQ_REMOVE_HEAD(&set->queue, link);
		request->tid = probe->process->tid ?: probe->process->pid;
		request->kinds = set->kinds;
		choose_files(set, probe->process, request);
		if (!request->count || find_known(set, probe->process, request->layout) ||
		    worker_submit(set->pool, &job, &message))
			end_probe(probe);
		else
			set->running++;
	}
}

static void queue_probe(struct interpreter_set *set, struct process *process, uint64_t layout,
			uint64_t executable)
{
	struct probe_request request;
	struct probe *probe;

	choose_files(set, process, &request);
	probe = request.count ? find_or_add(&set->probes, (uintptr_t)process, sizeof(*probe)) :
				NULL;
	if (!probe)
		return;
	*probe = (struct probe){ .set = set,
				 .process = process_hold(process),
				 .executable = executable,
				 .request.layout = layout };
	STAILQ_INSERT_TAIL(&set->queue, probe, link);
	start_probes(set);
}

void interpreter_set_examine(struct interpreter_set *set, struct process *process, uint64_t layout,
			     uint64_t executable, bool lacks_table)
{
	struct known *known = find_known(set, process, layout);

	if (!known) {
		if (set->kinds && !process->end_time && !process->is_silent &&
		    !table_get(&set->probes, (uintptr_t)process))
			queue_probe(set, process, layout, executable);
		return;
	}
	if (known->process->end_time && !process->end_time) {
		process_drop(known->process);
		known->process = process_hold(process);
	}
	if (lacks_table && known->interpreter.finding.fault == RUNTIME_NO_FAULT)
		note_change(set, known->key);
	offer_guess(set, known, executable);
}

bool interpreter_set_is_examining(const struct interpreter_set *set, const struct process *process)
{
	return set->kinds && (process->scan || table_get(&set->probes, (uintptr_t)process));
}

struct interpreter *interpreter_set_find(const struct interpreter_set *set,
					 const struct process *process, uint64_t layout)
{
	struct known *known = find_known(set, process, layout);

	return known ? &known->interpreter : NULL;
}

enum runtime_fault interpreter_set_explain(const struct interpreter_set *set,
					   const struct process *process, uint64_t layout,
					   const struct backing *file)
{
	const struct interpreter *interpreter = interpreter_set_find(set, process, layout);
	const struct asked_file *asked = table_get(&set->files, file_key(&file->entry));

	if (interpreter && interpreter->finding.fault != RUNTIME_NO_FAULT)
		return interpreter->finding.fault;
	return !interpreter && asked ? asked->fault : RUNTIME_NOT_WALKED;
}

bool interpreter_set_take_change(struct interpreter_set *set, uint64_t *key,
				 const struct runtime_table **table)
{
	const struct known *known;

	if (!set->changed.count)
		return false;
	*key = set->changed.items[--set->changed.count];
	*table = table_get(&set->guesses, *key);
	known = table_get(&set->known, *key);
	if (known && known->interpreter.finding.fault == RUNTIME_NO_FAULT)
		*table = &known->interpreter.finding.table;
	return true;
}

struct sweep {
	struct interpreter_set *set;
	uint64_t time;
};

static bool drop_if_ended(void *value, void *context)
{
	const struct sweep *sweep = context;
	struct known *known = value;

	if (!known->process->end_time || known->process->end_time >= sweep->time)
		return false;
	note_change(sweep->set, known->key);
	process_drop(known->process);
	free(known);
	return true;
}

void interpreter_set_sweep(struct interpreter_set *set, uint64_t time)
{
	table_remove_if(&set->known, drop_if_ended, &(struct sweep){ set, time });
}
