/* The kernel's types on x86-64. Included by vmlinux.h. */
#pragma once

struct thread_struct {
	unsigned long fsbase;
};

struct pt_regs {
	unsigned long ip, sp;
};

#define PT_REGS_PC ip
#define PT_REGS_SP sp
