/* Times the waits of threads, from switch-out to switch-in. */
#pragma once

#include "bpf/capture.h"
#include "bpf/condition.h"

#define FUTEX_COMMAND_MASK 0x7f
#define FUTEX_WAIT_BITSET 9
/* WAIT, LOCK_PI, WAIT_BITSET, WAIT_REQUEUE_PI and LOCK_PI2. */
#define FUTEX_WAITING_COMMANDS (1 << 0 | 1 << 6 | 1 << 9 | 1 << 11 | 1 << 13)

/*
 * Waits are counted in windows of 134 ms, by thread and by the place where it waits. Past these
 * counts only one in `weight` is unwound, and stands for the others. A place that is seldom
 * waited at is always unwound, however busy its thread or its CPU is.
 */
#define WAIT_WINDOW_SHIFT 27
#define WAIT_SITES 8
#define SITE_WAITS_PER_WINDOW 256
#define CPU_WAITS_PER_WINDOW 2048
#define RARE_WAITS_PER_WINDOW 8

/* No wait stands for more than this many nanoseconds: a longer one counts as itself alone. */
#define MAX_WEIGHTED_WAIT 100000000

/* The key of a wait whose stack could not be sent. Real keys are odd. */
#define KEY_LOST 2

struct thread_waits {
	__u64 start_time; /* of the thread, as its address gets reused */
	__u64 since; /* of the part of a wait that is not yet counted; 0: not waiting */
	__u64 key; /* 0: the wait was not unwound */
	__u64 swept_at, swept_key; /* replaces `key` while since == swept_at */
	__u64 window;
	__u64 interpreter_thread; /* as in struct scratch */
	__s64 owed; /* the true time of its sampled waits, less what was counted for them */
	__u32 weight, runnable;
	__u32 waits[WAIT_SITES], waits_before[WAIT_SITES];
};

/*
 * By the task's address, since an exec can change its id. Preallocated: the scheduler's lock is
 * held.
 */
MAP(threads, BPF_MAP_TYPE_HASH, __u64, struct thread_waits, 1, 0);

/* The keys of stacks that user space could not make whole. It fills this for each sweep. */
MAP(spoiled_keys, BPF_MAP_TYPE_HASH, __u64, __u8, 1, 0);

/*
 * After a stop, a freeze or a debugger's visit, a timed wait goes on in restart_syscall, with its
 * arguments still in the registers. So do poll and nanosleep, which fill the same union: where
 * their first word is their first argument too, they have 0 or 1 in the place of the flags.
 */
static bool task_is_in_futex(struct task_struct *task, const struct user_registers *regs)
{
	if (registers_syscall(regs) != SYSCALL_RESTART)
		return registers_syscall(regs) == SYSCALL_FUTEX;
	return (__u64)BPF_CORE_READ(task, restart_block.futex.uaddr) ==
		       registers_argument_0(regs) &&
	       BPF_CORE_READ(task, restart_block.futex.flags) > 1;
}

/* The futex that a task is waiting on, or 0. */
static __u64 wait_futex(struct scratch *scratch, struct task_struct *task)
{
	struct user_registers *regs = &scratch->regs;
	__u32 command;

	if (!task->mm || !registers_read(task, regs) || !task_is_in_futex(task, regs) ||
	    registers_are_32_bit(regs) || !task_has_user_stack(task))
		return 0;
	command = registers_argument_1(regs) & FUTEX_COMMAND_MASK;
	return command < 32 && (FUTEX_WAITING_COMMANDS >> command & 1) ?
		       registers_argument_0(regs) :
		       0;
}

static struct thread_waits *thread_find(struct task_struct *task)
{
	__u64 key = (__u64)task;
	struct thread_waits *thread = bpf_map_lookup_elem(&threads, &key);

	return thread && thread->start_time == task->start_time ? thread : NULL;
}

/* NULL for a task that is no target. */
static struct thread_waits *thread_follow(struct scratch *scratch, struct task_struct *task)
{
	static const struct thread_waits fresh;
	struct thread_waits *thread = thread_find(task);
	__u64 key = (__u64)task;

	/* Only a cgroup can be left. */
	if (thread && settings.target <= TARGET_MEMBERS)
		return thread;
	if (!task->pid || !task_is_target(scratch, task, task_pid(task)))
		return NULL;
	if (thread)
		return thread;
	bpf_map_update_elem(&threads, &key, &fresh, BPF_NOEXIST);
	thread = bpf_map_lookup_elem(&threads, &key);
	if (!thread)
		__sync_fetch_and_add(&shared.missed_threads, 1);
	else if (thread->start_time != task->start_time)
		thread->start_time = task->start_time;
	return thread;
}

static __always_inline __u32 larger(__u32 a, __u32 b)
{
	return a > b ? a : b;
}

/* It depends only on earlier waits, which keeps the weighted totals unbiased. */
__noinline int wait_weight(struct scratch *scratch, struct thread_waits *thread, __u64 site,
			   __u64 now)
{
	__u64 window = now >> WAIT_WINDOW_SHIFT;
	__u32 waits, weight;

	if (!scratch || !thread)
		return 1;
	if (thread->window != window) {
		__u32 keep = thread->window + 1 == window ? ~0U : 0;

		for (int i = 0; i < WAIT_SITES; i++) {
			thread->waits_before[i] = thread->waits[i] & keep;
			thread->waits[i] = 0;
		}
		thread->window = window;
	}
	if (scratch->wait_window != window) {
		scratch->cpu_waits_before =
			scratch->wait_window + 1 == window ? scratch->cpu_waits : 0;
		scratch->cpu_waits = 0;
		scratch->wait_window = window;
	}
	site %= WAIT_SITES;
	waits = larger(++thread->waits[site], thread->waits_before[site]);
	weight = larger(++scratch->cpu_waits, scratch->cpu_waits_before) / CPU_WAITS_PER_WINDOW;
	return waits <= RARE_WAITS_PER_WINDOW ? 1 :
						1 + larger(weight, waits / SITE_WAITS_PER_WINDOW);
}

static void wait_capture_begin(struct scratch *scratch, struct task_struct *task, bool runnable,
			       __u64 now)
{
	capture_begin(scratch, task, task_pid(task), now);
	scratch->record.flags = runnable ? STACK_RUNNABLE : 0;
	if (!settings.locks_only)
		return;
	scratch->record.futex = wait_futex(scratch, task);
	if ((registers_argument_1(&scratch->regs) & FUTEX_COMMAND_MASK) == FUTEX_WAIT_BITSET)
		scratch->record.flags |= STACK_FUTEX_BITSET;
}

/* A global function, so that the verifier goes through its loop only once. */
__noinline int wait_find_condition(struct scratch *scratch)
{
	if (!scratch)
		return 0;
	scratch->memory.address = NO_WINDOW;
	return condition_find_offset(&scratch->memory, scratch->regs.sp, scratch->record.futex);
}

/* Returns false if the time had to be counted as lost. */
static bool wait_count(struct task_struct *task, __u64 key, __u64 time, __u64 waits)
{
	struct count_record record = { RECORD_COUNT, 0, key, { time, waits } };
	void *counts = map_first(&active_counts);
	struct task_facts facts;
	struct count *count;

	if (key != KEY_LOST && counts) {
		count = bpf_map_lookup_elem(counts, &key);
		if (count) {
			__sync_fetch_and_add(&count->value, time);
			__sync_fetch_and_add(&count->waits, waits);
			return true;
		}
		/* Not an insert: a key in the map says that its stack was sent since the drain. */
		if (!bpf_ringbuf_output(&ring, &record, sizeof(record),
					ring_is_filled(2) ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
			return true;
	}
	task_identify(task, task_pid(task), &facts);
	count_loss(&facts, time);
	return false;
}

static void wait_begin(void *context, struct scratch *scratch, struct task_struct *task,
		       bool runnable, __u64 now)
{
	struct thread_waits *thread = thread_follow(scratch, task);
	const struct pt_regs *regs;

	if (!thread)
		return;
	regs = (const struct pt_regs *)bpf_task_pt_regs(task);
	thread->weight = 1;
	if (!settings.exact_waits) {
		__u64 site = hash_add(regs->PT_REGS_PC, regs->PT_REGS_SP) + runnable;

		thread->weight = wait_weight(scratch, thread, site, now);
	}
	thread->runnable = runnable;
	thread->key = 0;
	if (thread->weight == 1 || bpf_get_prandom_u32() % thread->weight == 0) {
		wait_capture_begin(scratch, task, runnable, now);
		scratch->record.flags |= STACK_FROM_SCHEDULER;
		if (settings.locks_only && (scratch->record.flags & STACK_FUTEX_BITSET))
			scratch->record.condition_offset = wait_find_condition(scratch);
		scratch->interpreter_thread = thread->interpreter_thread;
		capture_current(context, scratch, task);
		thread->interpreter_thread = scratch->interpreter_thread;
		thread->key = capture_count(scratch, task, 0) ? scratch->record.key : KEY_LOST;
	}
	__sync_lock_test_and_set(&thread->since, now);
}

static __always_inline bool wait_is_weighted(const struct thread_waits *thread, __u64 time)
{
	return thread->weight > 1 && time * thread->weight < MAX_WEIGHTED_WAIT;
}

/* Adds what can be had of a task that is not the current one: its kernel stack and user leaf. */
static bool wait_capture_other(struct scratch *scratch, struct task_struct *task, bool runnable,
			       __u64 now)
{
	wait_capture_begin(scratch, task, runnable, now);
	if (settings.kernel_stacks)
		capture_kernel_frames(
			scratch, bpf_get_task_stack(task, scratch->tail, 8 * MAX_KERNEL_FRAMES, 0));
	return capture_user_leaf(scratch, task);
}

/*
 * The time to count for a sampled wait. Being unwound can change a short wait's length, and the
 * weight multiplies that error. Every wait is timed, so each that counts pays off a part of it.
 */
static __u64 wait_weigh(struct thread_waits *thread, __u64 time)
{
	__s64 counted = thread->key ? (__s64)(time * thread->weight) + (thread->owed >> 4) : 0;

	if (counted < 0)
		counted = 0;
	thread->owed += (__s64)time - counted;
	return counted;
}

static void wait_end(struct scratch *scratch, struct task_struct *task, struct thread_waits *thread,
		     __u64 now)
{
	__u64 since = __sync_lock_test_and_set(&thread->since, 0), key = thread->key;
	__u64 time = now > since ? now - since : 0, waits = 1;

	if (!since)
		return;
	if (since == thread->swept_at) {
		key = thread->swept_key;
		waits = 0;
	} else if (wait_is_weighted(thread, time)) {
		waits = thread->weight;
		time = wait_weigh(thread, time);
	} else if (!key) {
		if (wait_capture_other(scratch, task, thread->runnable, now))
			scratch->record.end = STACK_WAIT_NOT_UNWOUND;
		capture_seal(scratch);
		key = capture_count(scratch, task, 0) ? scratch->record.key : KEY_LOST;
	}
	if (key)
		wait_count(task, key, time, waits);
}

static bool task_is_asleep(struct task_struct *task)
{
	__u32 state = *(volatile __u32 *)&task->__state;

	return state != TASK_RUNNING && !(state & TASK_DEAD) &&
	       !(bpf_core_field_exists(task->on_cpu) &&
		 BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu));
}

/* A thread that a signal has stopped has left its futex, though its registers still name it. */
static bool task_waits_for_lock(struct scratch *scratch, struct task_struct *task)
{
	return (task->__state & TASK_INTERRUPTIBLE) && wait_futex(scratch, task);
}

/* Sends the stack of a waiting thread, for user space to finish. Returns its key, or 0. */
static __u64 wait_announce(struct seq_file *out, struct scratch *scratch, struct task_struct *task,
			   bool runnable, __u64 now)
{
	__u64 size;

	if (wait_capture_other(scratch, task, runnable, now)) {
		scratch->record.flags |= STACK_BLOCKED;
		capture_resume(scratch, task);
	}
	capture_seal(scratch);
	size = capture_complete(scratch, task);
	return bpf_seq_write(out, &scratch->record, size) ? 0 : scratch->record.key;
}

static bool wait_needs_stack(__u64 key)
{
	return !key || key == KEY_LOST || bpf_map_lookup_elem(&spoiled_keys, &key);
}

/*
 * Counts the wait that a thread is in up to now, and starts the clock for one that began unseen.
 * Whichever of this and wait_end() takes `since` away counts the time. When `out` is full, the
 * kernel calls again for the same task.
 */
static void wait_sweep(struct seq_file *out, struct scratch *scratch, struct task_struct *task)
{
	struct thread_waits *thread = thread_find(task);
	__u64 since = thread ? *(volatile __u64 *)&thread->since : 0;
	__u64 now = bpf_ktime_get_ns(), switches = task->nvcsw, key = 0;
	bool swept = false;

	if (since && thread) {
		swept = since == thread->swept_at;
		if (now <= since || (!swept && wait_is_weighted(thread, now - since)))
			return;
		key = swept ? thread->swept_key : thread->key;
	} else if (!task_is_asleep(task) || !task_is_on_target_cpu(task) ||
		   (settings.locks_only && !task_waits_for_lock(scratch, task))) {
		return;
	} else {
		thread = thread_follow(scratch, task);
	}
	if (!thread)
		return;
	if (wait_needs_stack(key))
		key = wait_announce(out, scratch, task, since && thread->runnable, now);
	if (!key)
		return;
	thread->swept_key = key;
	thread->swept_at = now;
	if (__sync_val_compare_and_swap(&thread->since, since, now) != since)
		return;
	if (!since && (!task_is_asleep(task) || switches != *(volatile __u64 *)&task->nvcsw))
		__sync_val_compare_and_swap(&thread->since, now, 0);
	else if (!wait_count(task, key, since ? now - since : 0, !swept))
		thread->swept_key = KEY_LOST; /* user space forgets a stack that gets no count */
}
