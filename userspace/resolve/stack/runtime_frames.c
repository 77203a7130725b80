#include "resolve/stack/runtime_frames.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/worker/memory_file.h"
#include "resolve/runtime/remote_walk.h"
#include "resolve/stack/blocked_stack.h"

#define WALK_TIMEOUT (2 * SECOND)
#define PAUSE_AFTER_HANG MINUTE

/* Each may hang a worker. */
#define MAX_RUNNING_WALKS 4

struct walk_request {
	struct remote_thread thread;
	pid_t tid;
	uint64_t switches;
};

/* The records come in a file. */
struct walk_reply {
	struct remote_outcome outcome;
	char folder[PATH_MAX];
};

struct waiter {
	TAILQ_ENTRY(waiter) link;
	struct runtime_frames *frames;
	struct trace *trace;
	struct walk_request request;
};

struct runtime_frames {
	struct worker_pool *pool;
	struct interpreter_set *interpreters;
	struct function_set functions;
	struct table arrivals; /* by CPU: a buffer with its latest struct runtime_record */
	TAILQ_HEAD(, waiter) waiters; /* that are not with a worker yet */
	unsigned int running;
	bool lines;
};

struct runtime_frames *runtime_frames_new(struct worker_pool *pool,
					  struct interpreter_set *interpreters, bool lines)
{
	struct runtime_frames *frames = calloc(1, sizeof(*frames));

	if (frames) {
		frames->pool = pool;
		frames->interpreters = interpreters;
		frames->lines = lines;
		TAILQ_INIT(&frames->waiters);
	}
	return frames;
}

static void end_wait(struct waiter *waiter)
{
	trace_await_runtime(waiter->trace, false);
	trace_drop(waiter->trace);
	free(waiter);
}

void runtime_frames_free(struct runtime_frames *frames)
{
	if (!frames)
		return;
	for (struct waiter *waiter = TAILQ_FIRST(&frames->waiters), *next; waiter; waiter = next) {
		next = TAILQ_NEXT(waiter, link);
		end_wait(waiter);
	}
	table_for_each(slot, &frames->arrivals)
		free(slot->value);
	table_free(&frames->arrivals);
	function_set_free(&frames->functions);
	free(frames);
}

void runtime_frames_add_record(struct runtime_frames *frames, const void *data, size_t size)
{
	const struct runtime_record *record = data;
	void *copy;

	if (function_record_size(data, size))
		function_set_add(&frames->functions, data);
	if (!runtime_record_size(data, size))
		return;
	free(table_remove(&frames->arrivals, record->cpu));
	copy = malloc(size);
	if (copy && table_put(&frames->arrivals, record->cpu, memcpy(copy, data, size)))
		free(copy);
}

/* The names come innermost first, each with its NUL. */
static void note_folder(struct trace *trace, const char *names, size_t size)
{
	char path[MAX_FOLDER_PATH + 1] = "";

	for (size_t at = 0, length; at < size && size <= MAX_FOLDER_PATH; at += length + 1) {
		length = strnlen(names + at, size - at - 1);
		path[size - at - length - 1] = '/';
		memcpy(path + size - at - length, names + at, length);
	}
	sampled_process_note_folder(trace->sampled, path);
}

static void take_arrival(struct runtime_frames *frames, struct trace *trace,
			 const struct runtime_record *record)
{
	const __u32 *pointers = (const __u32 *)(record + 1) + RUNTIME_FRAME_WORDS * record->depth;

	trace_set_runtime(trace, runtime_stack_new(record, &frames->functions),
			  trace->runtime_fault, 0);
	for (size_t i = 0; i < record->native_depth; i++)
		trace_add_stack_pointer(trace, pointers[i]);
	note_folder(trace, (const char *)(pointers + record->native_depth), record->folder_size);
}

static void add_waiter(struct runtime_frames *frames, struct trace *trace,
		       const struct stack_record *record)
{
	const struct stack_resume *resume = stack_record_resume(record);
	struct waiter *waiter = malloc(sizeof(*waiter));

	if (!waiter)
		return;
	*waiter = (struct waiter){
		.frames = frames,
		.trace = trace_hold(trace),
		.request = { { .state = resume->state,
			       .thread_pointer = resume->thread_pointer,
			       .futex = record->futex,
			       .seed = hash_mix(
				       hash_word(record->task.start_time + record->task.pid),
				       record->task.layout),
			       .pid = (pid_t)record->task.pid,
			       .lines = frames->lines },
			     (pid_t)record->task.tid,
			     resume->switches },
	};
	trace_await_runtime(trace, true);
	/* BPF has not kept those of the frames that it walked. Nothing is anchored in them. */
	for (size_t i = 0; i < record->user_depth; i++)
		trace_add_stack_pointer(trace, resume->state.regs[UNWIND_REG_SP]);
	TAILQ_INSERT_TAIL(&frames->waiters, waiter, link);
}

void runtime_frames_attach(struct runtime_frames *frames, struct trace *trace,
			   const struct stack_record *record)
{
	const struct runtime_record *arrival = table_get(&frames->arrivals, record->cpu);
	bool is_asleep = (record->flags & (STACK_FROM_SCHEDULER | STACK_BLOCKED)) &&
			 !(record->flags & STACK_RUNNABLE);

	if (record->runtime_fault != RUNTIME_NOT_WALKED && arrival && arrival->time == record->time)
		take_arrival(frames, trace, arrival);
	else if (record->runtime_fault == RUNTIME_NOT_WALKED && is_asleep &&
		 record->end == STACK_PENDING)
		add_waiter(frames, trace, record);
}

static int walk_thread(const struct worker_message *message, struct worker_message *answer)
{
	const struct walk_request *request = message->data;
	struct remote remote = remote_of(request->tid);
	struct walk_reply *reply = answer->data;
	struct buffer records = { 0 };
	char link[32];
	int result;

	reply->outcome = remote_walk(&remote, &request->thread, &records);
	if (text_format(link, sizeof(link), "/proc/%d/cwd", request->tid) ||
	    readlink(link, reply->folder, sizeof(reply->folder) - 1) <= 1)
		reply->folder[0] = '\0';
	result = remote.error == -EPERM ? -EPERM :
					  blocked_stack_check(request->tid, request->switches);
	result = result ?: records.error ?: memory_file_of(records.data, records.size);
	buffer_free(&records);
	if (result < 0)
		return result;
	answer->size = sizeof(*reply);
	answer->fds[answer->fd_count++] = result;
	return 0;
}

static struct interpreter *interpreter_of(const struct runtime_frames *frames,
					  const struct trace *trace)
{
	struct interpreter *found =
		interpreter_set_find(frames->interpreters, trace_process(trace),
				     sampled_process_target(trace->sampled)->layout);

	return found && found->finding.fault == RUNTIME_NO_FAULT ? found : NULL;
}

static void take_walk(void *context, int status, struct worker_message *reply)
{
	struct waiter *waiter = context;
	struct interpreter *interpreter = interpreter_of(waiter->frames, waiter->trace);
	const struct walk_reply *walk = reply->data;
	struct memory_file file;

	waiter->frames->running--;
	if (!status && !memory_file_map(reply->fds[0], &file)) {
		trace_set_runtime(
			waiter->trace,
			runtime_stack_read(file.data, file.size, &waiter->frames->functions),
			walk->outcome.fault, walk->outcome.lock);
		sampled_process_note_folder(waiter->trace->sampled, walk->folder);
		memory_file_unmap(&file);
	} else if (status == -ESTALE || status == -ESRCH || status == -ENOENT) {
		trace_set_runtime(waiter->trace, NULL, RUNTIME_WOKE, 0);
	} else if (status == -ETIMEDOUT || status == -EPERM) {
		trace_set_runtime(waiter->trace, NULL,
				  status == -EPERM ? RUNTIME_DENIED : RUNTIME_SLOW, 0);
	}
	if (status == -ETIMEDOUT && interpreter)
		interpreter->hung_until = clock_monotonic() + PAUSE_AFTER_HANG;
	end_wait(waiter);
}

static bool start_walk(struct runtime_frames *frames, struct waiter *waiter)
{
	const struct interpreter *interpreter = interpreter_of(frames, waiter->trace);
	struct worker_job job = { walk_thread, take_walk, waiter, WALK_TIMEOUT, false };
	struct worker_message message = { .data = &waiter->request,
					  .size = sizeof(waiter->request) };

	if (interpreter && clock_monotonic() < interpreter->hung_until) {
		trace_set_runtime(waiter->trace, NULL, RUNTIME_SLOW, 0);
	} else if (interpreter) {
		waiter->request.thread.table = interpreter->finding.table;
		waiter->request.thread.data_end = interpreter->data_end;
		if (!worker_submit(frames->pool, &job, &message)) {
			frames->running++;
			return true;
		}
	}
	return false;
}

bool runtime_frames_advance(struct runtime_frames *frames)
{
	bool has_ended_waits = false;

	for (struct waiter *waiter = TAILQ_FIRST(&frames->waiters), *next;
	     waiter && frames->running < MAX_RUNNING_WALKS; waiter = next) {
		const struct process *process = trace_process(waiter->trace);

		next = TAILQ_NEXT(waiter, link);
		if (interpreter_set_is_examining(frames->interpreters, process))
			continue;
		TAILQ_REMOVE(&frames->waiters, waiter, link);
		if (!start_walk(frames, waiter)) {
			end_wait(waiter);
			has_ended_waits = true;
		}
	}
	return has_ended_waits;
}

void runtime_frames_end_drain(struct runtime_frames *frames)
{
	function_set_end_drain(&frames->functions);
}

/* A worker has neither BPF's lack of time nor its lack of room, so its own faults would recur. */
bool runtime_frames_were_missed(const struct runtime_frames *frames, const struct trace *trace)
{
	bool was_short = trace->runtime_fault == RUNTIME_MANY_THREADS;

	for (size_t i = 0; trace->runtime && i < trace->runtime->depth; i++)
		was_short |= trace->runtime->frames[i].fault == RUNTIME_NO_ROOM;
	return (trace->runtime_fault == RUNTIME_NOT_WALKED ||
		trace->runtime_fault == RUNTIME_WOKE ||
		(was_short && !(trace->flags & STACK_BLOCKED))) &&
	       !trace->awaits_runtime && trace_user_depth(trace) && interpreter_of(frames, trace);
}
