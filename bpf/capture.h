/* Builds the record of a task's stack, and gets it counted. */
#pragma once

#include "bpf/command.h"
#include "bpf/snapshot.h"
#include "bpf/task.h"
#include "bpf/walk.h"

/* Starts a record with no frames. */
static void capture_begin(struct scratch *scratch, struct task_struct *task, __u32 pid, __u64 now)
{
	struct stack_record *record = &scratch->record;
	const struct process_code *code;

	*record = (struct stack_record){ .type = RECORD_STACK,
					 .cpu = bpf_get_smp_processor_id(),
					 .time = now,
					 .end = STACK_ABSENT };
	task_identify(task, pid, &record->task);
	scratch->interpreter_thread = scratch->runtime_depth = scratch->runtime_code_size = 0;
	scratch->runtime_need = RUNTIME_NEEDS_NOTHING;
	scratch->table_version = shared.table_version;
	barrier();
	code = bpf_map_lookup_elem(&processes, &pid);
	if (code && code->start_time == record->task.start_time &&
	    code->exec_id == record->task.exec_id)
		record->generation = code->generation;
	scratch->hash =
		hash_add(hash_add(settings.seed, task->pid), task->cgroups->dfl_cgrp->kn->id);
}

/* Takes the `size` bytes of kernel frames that a helper has put in the tail. */
__noinline int capture_kernel_frames(struct scratch *scratch, int size)
{
	__u64 hash;

	if (!scratch || size <= 0)
		return 0;
	scratch->record.kernel_depth = (__u32)size / 8;
	hash = hash_add(scratch->hash, shared.kernel_generation);
	for (__u32 i = 0; i < MAX_KERNEL_FRAMES && i < (__u32)size / 8; i++)
		hash = hash_add(hash, scratch->tail[i]);
	scratch->hash = hash;
	return 0;
}

/* Adds the innermost user frame. Returns whether the stack can be walked from there. */
static bool capture_user_leaf(struct scratch *scratch, struct task_struct *task)
{
	struct unwind_state *state = &scratch->resume.state;
	struct stack_record *record = &scratch->record;
	__u64 place = record->kernel_depth;

	if (!settings.user_stacks || !task_has_user_stack(task) ||
	    !registers_read(task, &scratch->regs))
		return false;
	/* A task that is in no system call has woken nobody: it was interrupted. */
	if (settings.wakers && (record->flags & STACK_WAKER) &&
	    (!record->task.pid || registers_syscall(&scratch->regs) < 0))
		return false;
	registers_to_state(&scratch->regs, state);
	state->pc = scratch->regs.pc;
	state->known = UNWIND_ALL_REGS;
	state->code = state->sp_is_bound = 0;
	state->signature_bits = settings.signature_bits;
	OPAQUE(place);
	if (place > MAX_KERNEL_FRAMES)
		return false;
	scratch->tail[place] = unwind_frame(state);
	scratch->hash = hash_add(scratch->hash, state->pc);
	record->user_depth = 1;
	record->end = registers_are_32_bit(&scratch->regs) ? STACK_32_BIT : STACK_GOES_ON;
	return record->end == STACK_GOES_ON;
}

/* Appends what user space needs to go on with the walk. */
static void capture_resume(struct scratch *scratch, struct task_struct *task)
{
	struct stack_record *record = &scratch->record;
	__u64 place = (__u64)record->kernel_depth + record->user_depth;

	scratch->resume.top = task_stack_top(task, scratch->resume.state.regs[UNWIND_REG_SP]);
	scratch->resume.thread_pointer = task_thread_pointer(task);
	scratch->resume.switches = task->nvcsw + task->nivcsw;
	record->end = STACK_PENDING;
	OPAQUE(place);
	if (place <= MAX_FRAMES)
		runtime_copy(&scratch->tail[place], sizeof(scratch->resume), &scratch->resume);
}

/* Gives the record its key. A pending stack may end in any way, so it shares its key with none. */
static void capture_seal(struct scratch *scratch)
{
	struct stack_record *record = &scratch->record;
	const __u64 *comm = (const __u64 *)record->task.comm;
	__u64 hash = hash_add(scratch->hash, (__u64)record->generation << 32 | record->task.pid);

	hash = hash_add(hash_add(hash, record->task.start_time), record->task.exec_id);
	hash = hash_add(hash_add(hash, comm[0]), comm[1]);
	hash = hash_add(hash, record->end << 16 | record->flags);
	if (record->flags & STACK_LOCK)
		hash = hash_add(hash, record->futex);
	if (record->end == STACK_PENDING)
		hash = hash_add(hash_add(hash, record->time), scratch->regs.sp);
	record->key = hash << 2 | (record->flags & STACK_WAIT ? KEY_OF_WAIT : 0) | 1;
}

/* Adds both stacks of the current task. Only its kernel stack tells if a waker is an interrupt. */
static __always_inline void capture_current(void *context, struct scratch *scratch,
					    struct task_struct *task)
{
	__u64 hash;

	if (settings.kernel_stacks || (scratch->record.flags & STACK_WAKER))
		capture_kernel_frames(
			scratch, bpf_get_stack(context, scratch->tail, 8 * MAX_KERNEL_FRAMES, 0));
	hash = scratch->hash;
	if (capture_user_leaf(scratch, task)) {
		scratch->hash = hash; /* the walk adds the leaf as it sees fit */
		if (RUNTIME_WALKED_KINDS && settings.runtimes)
			interpreter_capture(scratch);
		walk_user_stack(scratch);
		if (scratch->runtime_need)
			interpreter_finish(scratch);
	}
	if (scratch->record.end == STACK_PENDING) {
		capture_resume(scratch, task);
		if (!snapshot_take(scratch))
			scratch->record.end = STACK_NO_SNAPSHOT;
	}
	capture_seal(scratch);
}

/* Adds what is sent but not hashed, and returns the size of the whole. */
static __always_inline __u64 capture_complete(struct scratch *scratch, struct task_struct *task,
					      bool is_current)
{
	__u64 size;

	task_describe(task, &scratch->record.task);
	cgroup_append_names(scratch, task);
	if (task_has_user_stack(task)) {
		scratch->record.flags |= STACK_IN_PROGRAM;
		if (is_current && scratch->record.task.pid)
			command_append(scratch);
	}
	size = stack_record_size(&scratch->record);
	OPAQUE(size);
	return size < MAX_RECORD ? size : MAX_RECORD;
}

static void count_loss(const struct task_facts *task, bool is_wait, __u64 value)
{
	struct loss_key key = { .side = shared.side & 1, .is_wait = is_wait, .pid = task->pid };
	__u64 zero = 0, *loss;

	__builtin_memcpy(key.comm, task->comm, COMM_SIZE);
	bpf_map_update_elem(&losses, &key, &zero, BPF_NOEXIST);
	loss = bpf_map_lookup_elem(&losses, &key);
	if (loss)
		__sync_fetch_and_add(loss, value);
	else
		__sync_fetch_and_add(&shared.nameless_losses[shared.side & 1][is_wait], value);
}

/* Files are best opened while their process lives, so a process that is new can't wait. */
static __always_inline __u64 capture_wakeup(const struct stack_record *record)
{
	bool urgent = record->end == STACK_PENDING || (record->user_depth && !record->generation);

	return urgent || ring_is_filled(2) ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

/*
 * Adds `samples` to the stack in scratch, and sends it if it is new. The record itself stands for
 * its samples, so a full count map costs room in the ring and loses nothing.
 */
static bool capture_count(struct scratch *scratch, struct task_struct *task, __u64 samples)
{
	struct stack_record *record = &scratch->record;
	void *counts = map_first(&active_counts);
	struct count none = { 0 }, *count;
	__u64 key = record->key, size;

	if (!counts)
		return false;
	count = bpf_map_lookup_elem(counts, &key);
	if (count) {
		if (samples)
			__sync_fetch_and_add(&count->value, samples);
		return true;
	}
	record->samples = samples;
	if (record->end != STACK_PENDING || !samples)
		record->flags |= STACK_COUNTED;
	size = capture_complete(scratch, task, bpf_get_current_task() == (__u64)task);
	if ((RUNTIME_WALKED_KINDS && settings.runtimes && !interpreter_send(scratch)) ||
	    bpf_ringbuf_output(&ring, record, size, capture_wakeup(record)))
		return false;
	if (record->flags & STACK_COUNTED)
		bpf_map_update_elem(counts, &key, &none, BPF_NOEXIST);
	return true;
}
