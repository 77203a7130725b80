/* A task's user registers, as the kernel saved them on entry, in ptrace's fixed order. */
#pragma once

#include "bpf/maps.h"

#ifdef UNWIND_X86_64

#define SYSCALL_POLL 7
#define SYSCALL_FUTEX 202
#define SYSCALL_RESTART 219
#define SYSCALL_PPOLL 271

struct user_registers {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	__u64 syscall, pc, cs, flags, sp;
};

#define registers_syscall(regs) ((int)(regs)->syscall)
#define registers_argument_0(regs) ((regs)->di)
#define registers_argument_1(regs) ((regs)->si)
#define registers_are_32_bit(regs) (((regs)->cs & 0xffff) == 0x23)
#define task_thread_pointer(task) ((task)->thread.fsbase)

static void registers_to_state(const struct user_registers *regs, struct unwind_state *state)
{
	__u64 *out = state->regs;

	out[0] = regs->ax, out[1] = regs->dx, out[2] = regs->cx, out[3] = regs->bx;
	out[4] = regs->si, out[5] = regs->di, out[6] = regs->bp, out[7] = regs->sp;
	out[8] = regs->r8, out[9] = regs->r9, out[10] = regs->r10, out[11] = regs->r11;
	out[12] = regs->r12, out[13] = regs->r13, out[14] = regs->r14, out[15] = regs->r15;
	/* A syscall can be the last instruction of its function. It leaves the next one in rcx. */
	state->exact = registers_syscall(regs) < 0 || regs->cx != regs->pc;
}

#else

#define SYSCALL_PPOLL 73
#define SYSCALL_POLL SYSCALL_PPOLL
#define SYSCALL_FUTEX 98
#define SYSCALL_RESTART 128
#define SYSCALL_RT_SIGRETURN 139

struct user_registers {
	__u64 x[31];
	__u64 sp, pc, pstate, original_x0;
	__s32 syscall, unused;
};

#define registers_syscall(regs) ((regs)->syscall)
#define registers_argument_0(regs) ((regs)->original_x0)
#define registers_argument_1(regs) ((regs)->x[1])
#define registers_are_32_bit(regs) ((regs)->pstate & 0x10)
#define task_thread_pointer(task) ((task)->thread.uw.tp_value)

static void registers_to_state(const struct user_registers *regs, struct unwind_state *state)
{
	for (int reg = 0; reg < UNWIND_REG_SP; reg++)
		state->regs[reg] = regs->x[reg];
	state->regs[UNWIND_REG_SP] = regs->sp;
	/* This syscall is the last instruction of its function. */
	state->exact = registers_syscall(regs) != SYSCALL_RT_SIGRETURN;
}

#endif

static __always_inline bool registers_are_polling(const struct user_registers *regs)
{
	int call = registers_syscall(regs);

	return (call == SYSCALL_POLL || call == SYSCALL_PPOLL) && !registers_are_32_bit(regs);
}

static bool registers_read(struct task_struct *task, struct user_registers *regs)
{
	return !bpf_probe_read_kernel(regs, sizeof(*regs), (void *)bpf_task_pt_regs(task));
}
