/* Times the waits of threads, from switch-out to switch-in. */
#pragma once

#include "bpf/capture.h"
#include "bpf/condition.h"
#include "bpf/wait_reason.h"
#include "bpf/wait_weight.h"

/* The key of a wait whose stack could not be sent. Real keys are odd. */
#define KEY_LOST 2

enum wait_state {
	WAIT_RUNNABLE,
	WAIT_INTERRUPTIBLE,
	WAIT_OTHER,
};

struct thread_waits {
	__u64 start_time; /* of the thread, as its address gets reused */
	__u64 since; /* of the part of a wait that is not yet counted; 0: not waiting */
	__u64 key; /* 0: the wait was not unwound */
	__u64 swept_at, swept_key; /* replaces `key` while since == swept_at */
	__u64 waker; /* the key of the stack that is ending the wait, or 0 */
	__u64 interpreter_thread; /* as in struct scratch */
	__s64 owed; /* the true time of its sampled waits, less what was counted for them */
	__u64 preempted_key; /* the latest such wait that was unwound */
	__u32 preempted_epoch; /* what wait_epoch() gave then */
	__u32 weight, state;
	struct wait_rates rates;
};

/*
 * By the task's address, since an exec can change its id. Preallocated: the scheduler's lock is
 * held.
 */
MAP(threads, BPF_MAP_TYPE_HASH, __u64, struct thread_waits, 1, 0);

/* The keys of stacks that user space could not make whole. It fills this for each sweep. */
MAP(spoiled_keys, BPF_MAP_TYPE_HASH, __u64, __u8, 1, 0);

static __always_inline struct thread_waits *thread_find(struct task_struct *task)
{
	__u64 key = (__u64)task;
	struct thread_waits *thread = bpf_map_lookup_elem(&threads, &key);

	return thread && thread->start_time == task->start_time ? thread : NULL;
}

static __noinline struct thread_waits *thread_add(struct scratch *scratch, struct task_struct *task,
						  struct thread_waits *thread)
{
	static const struct thread_waits fresh;
	__u64 key = (__u64)task;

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

/* NULL for a task that is no target. */
static __always_inline struct thread_waits *thread_follow(struct scratch *scratch,
							  struct task_struct *task)
{
	struct thread_waits *thread = thread_find(task);

	/* Only a cgroup can be left. */
	return thread && settings.target <= TARGET_MEMBERS ? thread :
							     thread_add(scratch, task, thread);
}

static __always_inline enum wait_state wait_state_of(__u32 task_state)
{
	if (task_state == TASK_RUNNING)
		return WAIT_RUNNABLE;
	return task_state & TASK_INTERRUPTIBLE ? WAIT_INTERRUPTIBLE : WAIT_OTHER;
}

/* A thread that a signal has stopped has left its futex, though its registers still name it. */
static __always_inline __u64 wait_lock(struct scratch *scratch, struct task_struct *task,
				       enum wait_state state)
{
	return state == WAIT_INTERRUPTIBLE ? wait_futex(scratch, task) : 0;
}

static void wait_capture_begin(struct scratch *scratch, struct task_struct *task,
			       enum wait_state state, __u64 now)
{
	capture_begin(scratch, task, task_pid(task), now);
	scratch->record.flags = state == WAIT_RUNNABLE ? STACK_WAIT | STACK_RUNNABLE : STACK_WAIT;
	scratch->record.futex = wait_lock(scratch, task, state);
	if (!settings.locks || !scratch->record.futex)
		return;
	scratch->record.flags |= STACK_LOCK;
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

static __always_inline bool wait_send_count(struct count_record *record)
{
	return !bpf_ringbuf_output(&ring, record, sizeof(*record),
				   ring_is_filled(2) ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

/* Returns false if the time had to be counted as lost. With the ring full, the waker is left out.
 */
static bool wait_count(struct task_struct *task, __u64 key, __u64 waker, __u64 time, __u64 waits)
{
	struct count_record record = { RECORD_COUNT, 0, key, waker, { time, waits } };
	void *counts = map_first(&active_counts);
	struct task_facts facts;
	struct count *count;

	if (key != KEY_LOST && counts) {
		if (settings.wakers && waker && wait_send_count(&record))
			return true;
		count = bpf_map_lookup_elem(counts, &key);
		if (count) {
			__sync_fetch_and_add(&count->value, time);
			__sync_fetch_and_add(&count->waits, waits);
			return true;
		}
		/* Not an insert: a key in the map says that its stack was sent since the drain. */
		if (wait_send_count(&record))
			return true;
	}
	task_identify(task, task_pid(task), &facts);
	count_loss(&facts, true, time);
	return false;
}

/* User space forgets stacks after a drain, and an exec makes another program. */
static __always_inline __u32 wait_epoch(struct task_struct *task)
{
	return (shared.drains << 16) + task->self_exec_id + task->start_time;
}

static __always_inline void wait_begin(void *context, struct scratch *scratch,
				       struct task_struct *task, enum wait_state state, __u64 now)
{
	struct thread_waits *thread = thread_follow(scratch, task);
	bool is_held = settings.coarse_waits && state == WAIT_RUNNABLE;
	const struct pt_regs *regs;

	if (!thread)
		return;
	regs = (const struct pt_regs *)bpf_task_pt_regs(task);
	thread->weight = 1;
	if (!settings.exact_waits && !is_held) {
		__u64 site =
			hash_add(regs->PT_REGS_PC, regs->PT_REGS_SP) + (state == WAIT_RUNNABLE);

		thread->weight = wait_weight(scratch, &thread->rates, site, now);
	}
	thread->state = state;
	thread->key = thread->waker = 0;
	if (is_held && thread->preempted_key > KEY_LOST &&
	    thread->preempted_epoch == wait_epoch(task) &&
	    !wait_may_renew_preemption(scratch, now)) {
		thread->key = thread->preempted_key;
	} else if (wait_is_chosen(thread->weight, now)) {
		wait_capture_begin(scratch, task, state, now);
		scratch->record.flags |= STACK_FROM_SCHEDULER;
		if (settings.locks && (scratch->record.flags & STACK_FUTEX_BITSET))
			scratch->record.condition_offset = wait_find_condition(scratch);
		else if (!settings.locks_only && state == WAIT_INTERRUPTIBLE && task->mm &&
			 wait_polls_socket(scratch))
			scratch->record.flags |= STACK_ON_SOCKET;
		scratch->interpreter_thread = thread->interpreter_thread;
		capture_current(context, scratch, task);
		thread->interpreter_thread = scratch->interpreter_thread;
		thread->key = capture_count(scratch, task, 0) ? scratch->record.key : KEY_LOST;
		if (is_held) {
			thread->preempted_key = thread->key;
			thread->preempted_epoch = wait_epoch(task);
		}
	}
	__sync_lock_test_and_set(&thread->since, now);
}

static __always_inline bool wait_is_weighted(const struct thread_waits *thread, __u64 time)
{
	return thread->weight > 1 && time * thread->weight < MAX_WEIGHTED_WAIT;
}

/* Adds what can be had of a task that is not the current one: its kernel stack and user leaf. */
static bool wait_capture_other(struct scratch *scratch, struct task_struct *task,
			       enum wait_state state, __u64 now)
{
	wait_capture_begin(scratch, task, state, now);
	if (settings.kernel_stacks)
		capture_kernel_frames(
			scratch, bpf_get_task_stack(task, scratch->tail, 8 * MAX_KERNEL_FRAMES, 0));
	return capture_user_leaf(scratch, task);
}

/*
 * The time to count for a sampled wait. Being unwound can change a short wait's length, and the
 * weight multiplies that error. Every wait is timed, so each that counts pays off a part of it.
 */
static __always_inline __u64 wait_weigh(struct thread_waits *thread, __u64 time)
{
	__s64 counted = thread->key ? (__s64)(time * thread->weight) + (thread->owed >> 4) : 0;

	if (counted < 0)
		counted = 0;
	thread->owed += (__s64)time - counted;
	return counted;
}

static __always_inline void wait_end(struct scratch *scratch, struct task_struct *task,
				     struct thread_waits *thread, __u64 now)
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
		if (settings.coarse_waits && thread->state != WAIT_RUNNABLE)
			wait_note_miss(&thread->rates, time, now);
		if (wait_capture_other(scratch, task, thread->state, now))
			scratch->record.end = STACK_WAIT_NOT_UNWOUND;
		capture_seal(scratch);
		key = capture_count(scratch, task, 0) ? scratch->record.key : KEY_LOST;
	}
	if (key)
		wait_count(task, key, thread->waker, time, waits);
}

/* Takes the current stack as the one that ends a wait, if that wait is going to be counted. */
static __always_inline void wait_note_waker(void *context, struct scratch *scratch,
					    struct task_struct *woken)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_waits *thread = thread_find(woken);
	__u64 now;

	if (!thread || !thread->since || woken->pid == task->pid)
		return;
	now = bpf_ktime_get_ns();
	if (!thread->key && thread->since != thread->swept_at &&
	    wait_is_weighted(thread, now - thread->since))
		return;
	capture_begin(scratch, task, task_pid(task), now);
	scratch->record.flags = STACK_WAKER;
	capture_current(context, scratch, task);
	thread->waker = capture_count(scratch, task, 0) ? scratch->record.key : 0;
}

static bool task_is_asleep(struct task_struct *task)
{
	__u32 state = *(volatile __u32 *)&task->__state;

	return state != TASK_RUNNING && !(state & TASK_DEAD) &&
	       !(bpf_core_field_exists(task->on_cpu) &&
		 BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu));
}

/* Sends the stack of a waiting thread, for user space to finish. Returns its key, or 0. */
static __u64 wait_announce(struct seq_file *out, struct scratch *scratch, struct task_struct *task,
			   enum wait_state state, __u64 now)
{
	__u64 size;

	if (wait_capture_other(scratch, task, state, now)) {
		scratch->record.flags |= STACK_BLOCKED;
		capture_resume(scratch, task);
	}
	capture_seal(scratch);
	size = capture_complete(scratch, task, false);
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
	enum wait_state state = wait_state_of(task->__state);
	bool swept = false;

	if (since && thread) {
		swept = since == thread->swept_at;
		if (now <= since || (!swept && wait_is_weighted(thread, now - since)))
			return;
		key = swept ? thread->swept_key : thread->key;
		state = thread->state;
	} else if (state == WAIT_RUNNABLE || !task_is_asleep(task) ||
		   !task_is_on_target_cpu(task) ||
		   (settings.locks_only && !wait_lock(scratch, task, state))) {
		return;
	} else {
		thread = thread_follow(scratch, task);
	}
	if (!thread)
		return;
	if (wait_needs_stack(key))
		key = wait_announce(out, scratch, task, state, now);
	if (!key)
		return;
	if (!since) {
		thread->state = state;
		thread->waker = 0;
	}
	thread->swept_key = key;
	thread->swept_at = now;
	if (__sync_val_compare_and_swap(&thread->since, since, now) != since)
		return;
	if (!since && (!task_is_asleep(task) || switches != *(volatile __u64 *)&task->nvcsw))
		__sync_val_compare_and_swap(&thread->since, now, 0);
	else if (!wait_count(task, key, 0, since ? now - since : 0, !swept))
		thread->swept_key = KEY_LOST; /* user space forgets a stack that gets no count */
}
