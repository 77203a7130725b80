/* What the system call of a thread that waits tells, and its stack does not. */
#pragma once

#include "bpf/task.h"

#define FUTEX_COMMAND_MASK 0x7f
#define FUTEX_WAIT_BITSET 9
/* WAIT, LOCK_PI, WAIT_BITSET, WAIT_REQUEUE_PI and LOCK_PI2. */
#define FUTEX_WAITING_COMMANDS (1 << 0 | 1 << 6 | 1 << 9 | 1 << 11 | 1 << 13)

/* The kernel uses these for connected sockets of any kind. */
#define TCP_ESTABLISHED 1
#define TCP_SYN_SENT 2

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

/*
 * Whether the current task polls one connected socket, which is how libraries read with a timeout.
 * An event loop polls more, and a server that accepts polls one that listens.
 */
__noinline int wait_polls_socket(struct scratch *scratch)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct socket *socket;
	struct file *file;
	__u32 fd, state;

	if (!scratch || !registers_are_polling(&scratch->regs) ||
	    (__u32)registers_argument_1(&scratch->regs) != 1 ||
	    bpf_probe_read_user(&fd, sizeof(fd), (void *)registers_argument_0(&scratch->regs)) ||
	    fd >= BPF_CORE_READ(task, files, fdt, max_fds) ||
	    bpf_probe_read_kernel(&file, sizeof(__u64), BPF_CORE_READ(task, files, fdt, fd) + fd))
		return false;
	socket = BPF_CORE_READ(file, private_data);
	state = BPF_CORE_READ(socket, sk, __sk_common.skc_state);
	return BPF_CORE_READ(socket, file) == file &&
	       (state == TCP_ESTABLISHED || state == TCP_SYN_SENT);
}
