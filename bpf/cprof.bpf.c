/* The entry points. User space loads only those that its modes and target need. */
#include "bpf/ticks.h"
#include "bpf/waits.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/*
 * The walks of a JVM and of V8 take longer to verify than all the rest. So they are only in further
 * builds of this file, which user space loads once it needs one. From then on, that does all the
 * work. If it knows so from the start, it loads nothing of this build but the hand-over. The first
 * build walks Python, unless the targets are known to be other programs.
 */
#if WALKS_JIT_CODE
#define hand_over(context, walker)
#else
/* One map takes only programs of one hook. */
MAP(jit_tick, BPF_MAP_TYPE_PROG_ARRAY, __u32, __u32, 1, 0);
MAP(jit_switch, BPF_MAP_TYPE_PROG_ARRAY, __u32, __u32, 1, 0);
MAP(jit_waking, BPF_MAP_TYPE_PROG_ARRAY, __u32, __u32, 1, 0);
#define hand_over(context, walker) bpf_tail_call(context, &(walker), 0)

SEC("perf_event")
int cprof_pass_tick(void *context)
{
	hand_over(context, jit_tick);
	return 0;
}

SEC("tp_btf/sched_switch")
int cprof_pass_wait(__u64 *arguments)
{
	hand_over(arguments, jit_switch);
	return 0;
}

SEC("tp_btf/sched_waking")
int cprof_pass_wake(__u64 *arguments)
{
	hand_over(arguments, jit_waking);
	return 0;
}
#endif

static __always_inline int sample(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct scratch *scratch = map_first(&cpu_scratch);
	__u32 pid = task_pid(task);
	bool is_target = scratch && task_is_target(scratch, task, pid);
	struct timer *timer = ticks_begin(context, task, is_target);
	__u64 samples;

	if (!scratch || !is_target)
		return 0;
	capture_begin(scratch, task, pid, bpf_ktime_get_ns());
	capture_current(context, scratch, task);
	samples = ticks_weigh(timer, task, scratch->record.time);
	__sync_fetch_and_add(&shared.samples, samples);
	if (!capture_count(scratch, task, samples))
		count_loss(&scratch->record.task, false, samples);
	return 0;
}

SEC("perf_event")
int cprof_sample(void *context)
{
	hand_over(context, jit_tick);
	return sample(context);
}

/*
 * Makes a member's child a member before it first runs, and so before it can be orphaned. For a
 * tp_btf, libbpf would read all of the kernel's types.
 */
SEC("raw_tp/task_newtask")
int cprof_fork(__u64 *arguments)
{
	struct task_struct *parent = bpf_get_current_task_btf();
	struct task_struct *child = (struct task_struct *)arguments[0];
	__u64 start_time = BPF_CORE_READ(child, start_time);
	__u32 pid = BPF_CORE_READ(child, tgid);

	if (pid != (__u32)BPF_CORE_READ(child, pid) || !task_is_member(parent, task_pid(parent)))
		return 0;
	if (settings.pid_namespace)
		pid = pid_in_namespace((__u64)BPF_CORE_READ(child, thread_pid));
	if (bpf_map_update_elem(&members, &pid, &start_time, BPF_ANY))
		__sync_fetch_and_add(&shared.missed_children, 1);
	return 0;
}

static __always_inline int switch_tasks(__u64 *arguments)
{
	bool preempted = arguments[0];
	struct task_struct *previous = (struct task_struct *)arguments[1];
	struct task_struct *next = (struct task_struct *)arguments[2];
	__u32 state = arguments[3], id = previous->pid;
	enum wait_state how = wait_state_of(preempted ? TASK_RUNNING : state);
	struct scratch *scratch = map_first(&cpu_scratch);
	struct thread_waits *resumed = next->pid ? thread_find(next) : NULL;
	__u64 key = (__u64)previous, now;

	if (!scratch)
		return 0;
	now = bpf_ktime_get_ns();
	if (resumed && resumed->since)
		wait_end(scratch, next, resumed, now);
	if (state & TASK_DEAD)
		bpf_map_delete_elem(&threads, &key);
	else if (id && task_is_on_target_cpu(previous) &&
		 (!settings.locks_only || wait_lock(scratch, previous, how)))
		wait_begin(arguments, scratch, previous, how, now);
	return 0;
}

SEC("tp_btf/sched_switch")
int cprof_switch(__u64 *arguments)
{
	hand_over(arguments, jit_switch);
	return switch_tasks(arguments);
}

/* Unlike sched_wakeup, this one runs in the waker. */
SEC("tp_btf/sched_waking")
int cprof_waking(__u64 *arguments)
{
	struct scratch *scratch;

	hand_over(arguments, jit_waking);
	scratch = map_first(&cpu_scratch);
	if (scratch)
		wait_note_waker(arguments, scratch, (struct task_struct *)arguments[0]);
	return 0;
}

SEC("iter/task")
int cprof_sweep(struct bpf_iter__task *context)
{
	struct scratch *scratch = map_first(&iterator_scratch);
	struct task_struct *task = context->task;

	if (scratch && task)
		wait_sweep(context->meta->seq, scratch, task);
	return 0;
}
