/* Who a task is, and whether it is to be profiled. */
#pragma once

#include "bpf/cgroup.h"

static struct upid *pid_at_level(struct pid *pid, __u32 level)
{
	return (void *)&pid->numbers[0] + (__u64)level * bpf_core_type_size(struct upid);
}

/*
 * The number that a struct pid has in cprof's namespace, or 0. The helper for this fails in nested
 * namespaces. It is a global function, so that the verifier goes through its loop only once.
 */
__noinline int pid_in_namespace(__u64 address)
{
	struct pid *pid = (struct pid *)address;
	__u32 depth = BPF_CORE_READ(pid, level);

	for (__u32 level = 1; level <= MAX_PID_NS_LEVEL && level <= depth; level++) {
		struct upid *number = pid_at_level(pid, level);

		if (BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}

static __u32 task_tid(struct task_struct *task)
{
	if (!settings.pid_namespace)
		return task->pid;
	return pid_in_namespace((__u64)BPF_CORE_READ(task, thread_pid));
}

static __u32 task_pid(struct task_struct *task)
{
	return settings.pid_namespace ? task_tid(task->group_leader) : (__u32)task->tgid;
}

static bool task_is_member(struct task_struct *task, __u32 pid)
{
	__u64 *latest_start = bpf_map_lookup_elem(&members, &pid);

	return latest_start && task->group_leader->start_time <= *latest_start;
}

static bool task_is_target(struct scratch *scratch, struct task_struct *task, __u32 pid)
{
	if (!task->pid)
		return settings.idle;
	if (!pid)
		return false;
	if (settings.target == TARGET_MEMBERS)
		return task_is_member(task, pid) && !(pid == settings.command_pid &&
						      (task->group_leader->flags & PF_FORKNOEXEC));
	return settings.target == TARGET_ALL || cgroup_is_target(scratch, task);
}

/* Of a task that waits, that is the CPU which it has left. */
static bool task_is_on_target_cpu(struct task_struct *task)
{
	__u64 cpu;

	if (!settings.some_cpus)
		return true;
	cpu = task->thread_info.cpu;
	return target_cpus[cpu / 64 % (MAX_CPUS / 64)] >> cpu % 64 & 1;
}

/* During an exec, the registers and the memory can belong to different programs. */
static bool task_has_user_stack(struct task_struct *task)
{
	__u32 flags = PF_KTHREAD | PF_IO_WORKER | PF_EXITING;

	if (bpf_core_field_exists(((struct kernel_clone_args *)0)->user_worker))
		flags |= PF_USER_WORKER;
	return task->mm && !(task->flags & flags) &&
	       !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
}

/* What tells one sample's process from another's. */
static void task_identify(struct task_struct *task, __u32 pid, struct task_facts *facts)
{
	facts->pid = pid;
	facts->start_time = task->group_leader->start_time;
	facts->exec_id = task->self_exec_id;
	__builtin_memset(facts->comm, 0, COMM_SIZE);
	bpf_probe_read_kernel_str(facts->comm, COMM_SIZE, task->comm);
}

static __u64 task_layout(struct task_struct *task)
{
	return program_layout(task->mm->start_stack, task->mm->end_code, task->mm->end_data);
}

/* Another file may get the same inode's address later, but seldom with code of the same size. */
static __u64 task_executable(struct task_struct *task)
{
	struct mm_struct *mm = task->mm;

	return hash_add(hash_add(settings.seed, (__u64)BPF_CORE_READ(mm, exe_file, f_inode)),
			mm->end_data - mm->end_code);
}

/* What user space needs of a process that may be gone before it looks. */
static void task_describe(struct task_struct *task, struct task_facts *facts)
{
	struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
	struct upid *innermost = pid_at_level(pid, BPF_CORE_READ(pid, level));

	facts->tid = task_tid(task);
	facts->parent = task_pid(task->real_parent);
	facts->inner_pid = BPF_CORE_READ(innermost, nr);
	facts->uid = task->cred->euid.val;
	facts->mount_namespace = task->nsproxy->mnt_ns->ns.inum;
	facts->layout = task_layout(task);
	facts->executable = task_executable(task);
}

/* The C libraries put a thread's own data just above its stack. */
static __u64 task_stack_top(struct task_struct *task, __u64 sp)
{
	__u64 main_top = task->mm->start_stack, thread_top = task_thread_pointer(task);

	/* Only a fork can make a main thread of one that has another stack. */
	if (main_top - sp < SNAPSHOT_STACK_REACH ||
	    (task->pid == task->tgid && !(task->flags & PF_FORKNOEXEC)))
		return main_top;
	if (thread_top - sp < SNAPSHOT_STACK_REACH)
		return thread_top;
	return task->pid == task->tgid ? main_top : thread_top;
}
