/*
 * Accounts for the ticks of a CPU's timer at which the program does not run. The kernel keeps ticks
 * a whole number of periods apart, and drops those that it is too late for.
 *
 * Ticks that cprof's own work has cost are added to a sample, or slow stacks would get too few. Of
 * any other, nobody knows what ran at it, if anything did: it is only counted.
 */
#pragma once

#include "bpf/maps.h"

/* No capture takes this long: the time went to a hypervisor or to the firmware. */
#define LONGEST_CAPTURE 2000000

struct timer {
	__u64 event; /* its id: a CPU that comes back online gets a new one */
	__u64 due; /* the time of the latest tick that is accounted for */
	__u64 slowed_turn; /* the turn in which that tick's capture was slow, or 0 */
	__u32 owed; /* ticks that the sample being taken stands for, besides its own */
	bool in_target;
};

MAP(timers, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct timer, 1, 0);

/* Stays the same for as long as the task stays on its CPU. */
static __u64 task_turn(struct task_struct *task)
{
	return (__u64)task->pid << 32 | (__u32)(task->nvcsw + task->nivcsw);
}

/* Counts the ticks since the last run. Returns NULL if this kernel's timer can't be read. */
static struct timer *ticks_begin(void *context, struct task_struct *task, bool in_target)
{
	struct perf_event *event = BPF_CORE_READ((struct bpf_perf_event_data_kern *)context, event);
	struct timer *timer = map_first(&timers), now = { .in_target = in_target };

	if (!timer || !bpf_core_field_exists(event->hw.hrtimer._softexpires))
		return NULL;
	now.event = BPF_CORE_READ(event, id);
	now.due = BPF_CORE_READ(event, hw.hrtimer._softexpires);
	if (now.event == timer->event && now.due >= timer->due + 2 * settings.period) {
		__u64 gap = now.due - timer->due, skipped = gap / settings.period - 1;

		/* After a slow capture, a kernel may hold the timer back to let the task run. */
		if (in_target && timer->slowed_turn && timer->slowed_turn == task_turn(task) &&
		    gap <= LONGEST_CAPTURE) {
			now.owed = skipped;
		} else {
			__sync_fetch_and_add(&shared.skipped_ticks, skipped);
			if (in_target && timer->in_target)
				__sync_fetch_and_add(&shared.skipped_target_ticks, skipped);
		}
	}
	*timer = now;
	return timer;
}

/*
 * The ticks that the sample stands for whose capture began at `start`. At those that fell due since
 * then, the task had the CPU and this very stack.
 */
static __u64 ticks_weigh(struct timer *timer, struct task_struct *task, __u64 start)
{
	__u64 length = bpf_ktime_get_ns() - start, late, extra;

	if (!timer)
		return 1;
	late = start - timer->due;
	extra = timer->owed;
	if (length >= settings.period / 4 && length <= LONGEST_CAPTURE && start >= timer->due) {
		__u64 overrun = (late % settings.period + length) / settings.period;

		timer->due += overrun * settings.period;
		extra += overrun;
		if (late < settings.period)
			timer->slowed_turn = task_turn(task);
	}
	if (extra)
		__sync_fetch_and_add(&shared.weighed_ticks, extra);
	return 1 + extra;
}
