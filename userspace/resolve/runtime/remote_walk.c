#include "resolve/runtime/remote_walk.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

#define RUNTIME_GLOBAL static
#define RUNTIME_LOOP(limit, step, loop)                                         \
	for (__u32 turn = 0, turns = limit; turn < turns && !step(turn, loop);) \
	turn++
#define RUNTIME_LINES(walk) runtime_wants_lines(walk)
#define WALKS_PYTHON 1
#define WALKS_JAVA 1
#define WALKS_JS 1
#define OPAQUE(variable) (void)(variable)

struct runtime_walk;
static bool runtime_wants_lines(const struct runtime_walk *walk);

#include "bpf/runtime/walks.h"

#define MEMO_WORDS 65536
#define MEMO_SITES 1024
#define MAX_SEARCHES 32768
#define MAX_RECORD_BYTES (4 * MIB)

struct walker {
	struct runtime_walk walk; /* first, so that a pointer to it leads to the rest */
	struct remote *remote;
	struct buffer *records;
	bool lines;
};

/* A worker keeps these from job to job, or each of a thousand threads would pass all the others. */
static __u64 memo[MEMO_WORDS], walks;
static struct runtime_site sites[MEMO_SITES];

RUNTIME_INLINE bool runtime_read(struct runtime_walk *walk, void *out, __u32 size, __u64 address)
{
	return remote_read(((struct walker *)walk)->remote, out, size, address);
}

RUNTIME_INLINE bool runtime_copy(void *out, __u32 size, const void *from)
{
	return memcpy(out, from, size);
}

RUNTIME_INLINE __u64 *runtime_memo(struct runtime_walk *walk __attribute__((unused)), __u64 key)
{
	return &memo[hash_add(0, key) % MEMO_WORDS];
}

RUNTIME_INLINE struct runtime_site *runtime_site_memo(__u64 key)
{
	return &sites[hash_add(0, key) % MEMO_SITES];
}

static bool runtime_wants_lines(const struct runtime_walk *walk)
{
	return ((const struct walker *)walk)->lines;
}

RUNTIME_INLINE __u64 runtime_epoch(void)
{
	return walks;
}

static int runtime_send_function(struct runtime_walk *walk)
{
	size_t room = MAX(MAX(walk->name.shape.size, walk->file.shape.size),
			  MAX(walk->signature.shape.size, walk->source.shape.size));
	size_t size = (FUNCTION_RECORD_SIZE(room, walk->line_table.shape.size) + 7) / 8 * 8;
	struct buffer *records = ((struct walker *)walk)->records;
	void *record = records->size < MAX_RECORD_BYTES ? buffer_reserve(records, size) : NULL;

	if (!record)
		return RUNTIME_NO_ROOM;
	if (!runtime_fill_function(walk, memset(record, 0, size), room, MAX_FUNCTION_LINES))
		return RUNTIME_UNREADABLE;
	buffer_resize(records, records->size + size);
	return RUNTIME_NO_FAULT;
}

struct remote_outcome remote_walk(struct remote *remote, const struct remote_thread *thread,
				  struct buffer *records)
{
	struct walker *walker = calloc(1, sizeof(*walker));
	struct remote_outcome outcome = { .fault = RUNTIME_NO_ROOM };
	struct runtime_walk *walk;

	if (!walker)
		return outcome;
	walker->remote = remote;
	walker->records = records;
	walk = &walker->walk;
	walk->table = thread->table;
	walk->data_end = thread->data_end;
	walk->thread_pointer = thread->thread_pointer;
	walk->futex = thread->futex;
	walk->seed = thread->seed;
	walk->searches = MAX_SEARCHES;
	walker->lines = thread->lines;
	walk->function.pid = thread->pid;
	walks++;
	walk->sp = thread->state.regs[UNWIND_REG_SP];
	walk->thread_id = remote->tid;
	if (runtime_walk_start(walk, &thread->state))
		runtime_walk_finish(walk, &thread->state, STACK_PENDING);
	buffer_append(records, &walk->record, sizeof(walk->record));
	buffer_append(records, walk->tail, runtime_record_tail(&walk->record));
	outcome = (struct remote_outcome){ walk->fault, walk->waits_for_lock ? walk->futex : 0 };
	free(walker);
	return outcome;
}
