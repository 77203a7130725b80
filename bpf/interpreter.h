/* Takes the frames that the current thread's interpreter keeps, and sends them with their names. */
#pragma once

#include "bpf/task.h"

#define RUNTIME_GLOBAL __noinline
#define RUNTIME_LINES(walk) settings.lines
#define RUNTIME_LOOP(limit, step, loop) bpf_loop(limit, step, loop, 0)

#include "bpf/runtime/walks.h"

#define MEMO_WORDS 16384
#define MEMO_SITES 16384
#define SHORT_TEXT 128
#define FEW_LINES 496
#define FEW_NAMES 64
#define MAX_FOLDER_DEPTH 64
#define FOLDER_NAME_SIZE 256

/*
 * A thread that is not in the memo is searched for among all of its process. For each that it looks
 * at beyond the first few, a CPU then abstains from long searches for a while. It may save up time.
 */
#define FREE_SEARCHES 64
#define MAX_SEARCHES 8192
#define SEARCH_PAUSE 5000ULL
#define MAX_SAVED_PAUSE (MAX_SEARCHES * SEARCH_PAUSE)

struct interpreter_scratch {
	__u64 long_search_at;
	__u32 searches; /* that the walk began with */
	struct runtime_walk walk;
	char slack[FOLDER_NAME_SIZE]; /* for one more name past the limit of the walk's tail */
};

_Static_assert(sizeof(struct interpreter_scratch) <= 32768, "the kernel's limit for each CPU");

MAP(interpreter_scratch, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct interpreter_scratch, 1, 0);
MAP(runtimes, BPF_MAP_TYPE_HASH, __u64, struct runtime_table, 1, BPF_F_NO_PREALLOC);
MAP(memo, BPF_MAP_TYPE_ARRAY, __u32, __u64, MEMO_WORDS, 0);

RUNTIME_INLINE bool runtime_read(struct runtime_walk *walk __attribute__((unused)), void *out,
				 __u32 size, __u64 address)
{
	return !bpf_probe_read_user(out, size, (void *)address);
}

RUNTIME_INLINE bool runtime_copy(void *out, __u32 size, const void *from)
{
	return !bpf_probe_read_kernel(out, size, from);
}

RUNTIME_INLINE __u64 *runtime_memo(struct runtime_walk *walk __attribute__((unused)), __u64 key)
{
	__u32 index = hash_add(0, key) % MEMO_WORDS;

	return bpf_map_lookup_elem(&memo, &index);
}

RUNTIME_INLINE int interpreter_send_function(struct runtime_walk *walk, __u64 room, __u64 line_room)
{
	struct function_record *record =
		bpf_ringbuf_reserve(&ring, FUNCTION_RECORD_SIZE(room, line_room), 0);

	if (!record)
		return RUNTIME_NO_ROOM;
	if (!runtime_fill_function(walk, record, room, line_room)) {
		bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
		return RUNTIME_UNREADABLE;
	}
	bpf_ringbuf_submit(record, ring_is_filled(2) ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
	return RUNTIME_NO_FAULT;
}

RUNTIME_INLINE __u64 runtime_epoch(void)
{
	return shared.drains;
}

/*
 * A flood of names gets half of the ring, so that it costs no sample. A walk's first ones get more
 * than snapshots do, as those fill their part while a new process's files are indexed.
 */
RUNTIME_GLOBAL int runtime_send_function(struct runtime_walk *walk)
{
	bool has_lines = !RUNTIME_WALKS_ONLY_JS && settings.lines;

	if (!walk || ring_is_filled(walk->sent++ < FEW_NAMES ? 7 : 4))
		return RUNTIME_NO_ROOM;
	if (walk->line_table.shape.size > FEW_LINES && has_lines)
		return interpreter_send_function(walk, MAX_FUNCTION_TEXT, MAX_FUNCTION_LINES);
	if ((walk->name.shape.size | walk->file.shape.size | walk->signature.shape.size |
	     walk->source.shape.size) >= SHORT_TEXT)
		return has_lines ? interpreter_send_function(walk, MAX_FUNCTION_TEXT, FEW_LINES) :
				   interpreter_send_function(walk, MAX_FUNCTION_TEXT, 0);
	return has_lines ? interpreter_send_function(walk, SHORT_TEXT, FEW_LINES) :
			   interpreter_send_function(walk, SHORT_TEXT, 0);
}

static const struct runtime_table *interpreter_table(__u64 key)
{
	return bpf_map_lookup_elem(&runtimes, &key);
}

static const struct runtime_table *interpreter_find(struct task_struct *task, __u32 pid)
{
	__u64 layout = task_layout(task);
	const struct runtime_table *table = interpreter_table(runtime_own_key(layout, pid));

	if (!table)
		table = interpreter_table(layout);
	return table ? table : interpreter_table(task_executable(task));
}

/* On arm64 the kernel learns a new program's thread pointer only when that first leaves its CPU. */
static bool interpreter_is_only_thread(struct task_struct *task __attribute__((unused)))
{
#ifdef UNWIND_ARM64
	return task->signal->nr_threads == 1 && !(task->flags & PF_FORKNOEXEC);
#else
	return false;
#endif
}

/* Adds what the walk has found to the stack's record and its hash. */
static __always_inline void interpreter_conclude(struct scratch *scratch,
						 struct interpreter_scratch *own)
{
	const struct runtime_walk *walk = &own->walk;
	struct stack_record *record = &scratch->record;

	if (own->searches - walk->searches > FREE_SEARCHES)
		own->long_search_at += (own->searches - walk->searches) * SEARCH_PAUSE;
	scratch->interpreter_thread = walk->thread;
	record->runtime_kind = walk->table.kind;
	record->runtime_fault = walk->fault;
	record->flags |= walk->waits_for_lock * STACK_INTERPRETER_LOCK;
	record->futex = walk->futex;
	scratch->runtime_depth = walk->record.depth;
	scratch->hash = hash_add(hash_add(scratch->hash, walk->hash), walk->fault);
}

/* Walks the frames into the interpreter's scratch, or prepares for the native walk to meet them. */
__noinline int interpreter_capture(struct scratch *scratch)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct runtime_table *table =
		scratch && shared.has_runtimes ? interpreter_find(task, scratch->record.task.pid) :
						 NULL;
	struct interpreter_scratch *own = map_first(&interpreter_scratch);
	struct stack_record *record;
	struct runtime_walk *walk;

	if (!scratch || !table || !own)
		return 0;
	record = &scratch->record;
	walk = &own->walk;
	walk->table = *table;
	if (!(RUNTIME_WALKED_KINDS >> walk->table.kind % 32 & 1))
		return 0;
	if (own->long_search_at + MAX_SAVED_PAUSE < record->time)
		own->long_search_at = record->time - MAX_SAVED_PAUSE;
	own->searches = own->long_search_at <= record->time ? MAX_SEARCHES : FREE_SEARCHES;
	walk->data_end = task->mm->end_data;
	walk->thread_pointer = task_thread_pointer(task);
	walk->pc = scratch->regs.pc;
	walk->sp = scratch->regs.sp;
	walk->futex = record->futex;
	walk->seed = hash_add(hash_add(settings.seed + record->task.pid, record->task.start_time),
			      record->task.exec_id);
	walk->thread = scratch->interpreter_thread;
	walk->thread_id = task->start_time + task->pid;
	walk->searches = own->searches;
	walk->sent = 0;
	walk->is_only_thread = interpreter_is_only_thread(task);
	walk->function.pid = record->task.pid;
	scratch->runtime_need = runtime_walk_start(walk, &scratch->resume.state);
	scratch->runtime_code = walk->record.code_start;
	scratch->runtime_code_size = walk->record.code_size;
	if (!scratch->runtime_need)
		interpreter_conclude(scratch, own);
	return 0;
}

/* User space creates it only for the builds that use it. */
MAP(sites, BPF_MAP_TYPE_ARRAY, __u32, struct runtime_site, MEMO_SITES, 0);

#if WALKS_JIT_CODE

RUNTIME_INLINE struct runtime_site *runtime_site_memo(__u64 key)
{
	__u32 index = hash_add(0, key) % MEMO_SITES;

	return bpf_map_lookup_elem(&sites, &index);
}

/* A snapshot holds no code, so the frames that the native walk did not get to are taken now. */
__noinline int interpreter_finish(struct scratch *scratch)
{
	struct interpreter_scratch *own = map_first(&interpreter_scratch);

	if (!scratch || !own)
		return 0;
	runtime_walk_finish(&own->walk, &scratch->resume.state, scratch->record.end);
	interpreter_conclude(scratch, own);
	return 0;
}

#else
#define interpreter_finish(scratch) (void)(scratch)
#endif

#if WALKS_JAVA
/* Takes the run of frames that the native walk has got to. Returns an enum stack_end. */
__noinline int interpreter_walk_run(struct scratch *scratch, bool is_guess)
{
	struct interpreter_scratch *own = map_first(&interpreter_scratch);

	if (!scratch || !own)
		return STACK_RUNTIME_FRAME;
	return runtime_walk_run(&own->walk, &scratch->resume.state, is_guess);
}
#else
#define interpreter_walk_run(scratch, is_guess) ((void)(is_guess), STACK_RUNTIME_FRAME)
#endif

#if WALKS_JS
/* Takes the functions of scratch->frame, which the native walk has stepped out of. */
__noinline int interpreter_walk_frame(struct scratch *scratch)
{
	struct interpreter_scratch *own = map_first(&interpreter_scratch);

	if (scratch && own)
		runtime_walk_frame(&own->walk, &scratch->frame);
	return 0;
}
#else
#define interpreter_walk_frame(scratch) (void)(scratch)
#endif

/* User space finds the native frame of each anchor by these. They wait past the last frame. */
__noinline int interpreter_note_native_frame(__u32 depth, __u32 sp)
{
	struct interpreter_scratch *own = map_first(&interpreter_scratch);

	if (!own)
		return 0;
	own->walk.tail[RUNTIME_FRAME_WORDS * MAX_RUNTIME_FRAMES + depth % MAX_USER_FRAMES] = sp;
	own->walk.record.native_depth = depth + 1;
	return 0;
}

struct folder_walk {
	struct interpreter_scratch *own;
	struct dentry *dentry, *root;
	struct mount *mount, *root_mount;
};

static struct mount *mount_of(struct vfsmount *inner)
{
	return (void *)inner - bpf_core_field_offset(((struct mount *)0)->mnt);
}

static long folder_append_one(__u32 level __attribute__((unused)), struct folder_walk *folder)
{
	struct runtime_walk *walk = &folder->own->walk;
	__u64 used = runtime_record_tail(&walk->record);
	struct dentry *dentry = folder->dentry;
	struct mount *mount = folder->mount;
	int size;

	OPAQUE(used);
	if ((dentry == folder->root && mount == folder->root_mount) || used > MAX_RUNTIME_TAIL)
		return 1;
	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		folder->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		folder->mount = BPF_CORE_READ(mount, mnt_parent);
		return 0;
	}
	size = bpf_probe_read_kernel_str((char *)walk->tail + used, FOLDER_NAME_SIZE,
					 BPF_CORE_READ(dentry, d_name.name));
	if (size <= 0 || walk->record.folder_size + size > MAX_FOLDER_PATH)
		return 1;
	walk->record.folder_size += size;
	folder->dentry = BPF_CORE_READ(dentry, d_parent);
	return 0;
}

/* Files are named from the working folder, and the process may be gone when user space looks. */
static void folder_append_names(struct interpreter_scratch *own)
{
	struct fs_struct *fs = BPF_CORE_READ(bpf_get_current_task_btf(), fs);
	struct folder_walk folder = { own, BPF_CORE_READ(fs, pwd.dentry),
				      BPF_CORE_READ(fs, root.dentry),
				      mount_of(BPF_CORE_READ(fs, pwd.mnt)),
				      mount_of(BPF_CORE_READ(fs, root.mnt)) };

	bpf_loop(MAX_FOLDER_DEPTH, folder_append_one, &folder, 0);
	if (folder.dentry != folder.root || folder.mount != folder.root_mount)
		own->walk.record.folder_size = 0;
}

/* Sends the frames of a new stack, if it has any. Returns false if the ring has no room. */
__noinline int interpreter_send(struct scratch *scratch)
{
	struct interpreter_scratch *own = map_first(&interpreter_scratch);
	__u64 depth, size;

	if (!scratch || !scratch->runtime_depth || !own)
		return true;
	depth = own->walk.record.depth;
	size = 4ULL * own->walk.record.native_depth;
	OPAQUE(depth);
	OPAQUE(size);
	if (depth < MAX_RUNTIME_FRAMES && size <= 4ULL * MAX_USER_FRAMES)
		runtime_copy(&own->walk.tail[RUNTIME_FRAME_WORDS * depth], size,
			     &own->walk.tail[RUNTIME_FRAME_WORDS * MAX_RUNTIME_FRAMES]);
	own->walk.record.cpu = scratch->record.cpu;
	own->walk.record.time = scratch->record.time;
	if (!scratch->runtime_code_size)
		folder_append_names(own);
	size = runtime_record_tail(&own->walk.record);
	OPAQUE(size);
	return size <= MAX_RUNTIME_TAIL &&
	       !bpf_ringbuf_output(&ring, &own->walk.record, sizeof(struct runtime_record) + size,
				   BPF_RB_NO_WAKEUP);
}
