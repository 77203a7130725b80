/* The kernel's types on arm64. Included by vmlinux.h. */
#pragma once

struct thread_struct {
	struct {
		unsigned long tp_value;
	} uw;
};

struct pt_regs {
	__u64 sp, pc;
};

#define PT_REGS_PC pc
#define PT_REGS_SP sp
