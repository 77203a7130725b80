/* Working memory, since a BPF program has a stack of 512 bytes. */
#pragma once

#include "bpf/registers.h"
#include "bpf/runtime/site.h"

#define WINDOW_SIZE 512
#define RULE_CACHE_SIZE 1024

#define RESUME_WORDS (sizeof(struct stack_resume) / 8)
#define MAX_FRAMES (MAX_KERNEL_FRAMES + MAX_USER_FRAMES)
#define MAX_TAIL (8 * (MAX_FRAMES + RESUME_WORDS) + MAX_CGROUP_PATH + MAX_COMMAND)
#define MAX_RECORD (sizeof(struct stack_record) + MAX_TAIL)

/* The piece of the user stack that was read last. One read serves several frames. */
struct unwind_memory {
	__u64 address;
	__u64 words[WINDOW_SIZE / 8];
};

struct cached_rule {
	__u64 address;
	__u32 generation, rule;
};

struct scratch {
	struct user_registers regs;
	struct stack_resume resume;
	struct unwind_rule rule;
	struct snapshot_plan plan;
	__u64 hash;
	__u64 snapshot_credit, credited_at;
	__u64 interpreter_thread; /* as `thread` in struct runtime_walk */
	__u64 runtime_code, runtime_code_size; /* if its frames lie on the native stack */
	__u64 wait_window, next_preemption;
	__u32 cpu_waits, cpu_waits_before;
	__u32 table_version;
	__u32 runtime_depth; /* how many frames the interpreter's own scratch has for this record */
	__u32 runtime_need; /* an enum runtime_need */
	struct native_frame frame;
	struct unwind_memory memory;

	/* What goes into the ring. The tail has room for one more cgroup name past its limit. */
	struct stack_record record;
	__u64 tail[(MAX_TAIL + CGROUP_NAME_SIZE) / 8];

	struct cached_rule cache[RULE_CACHE_SIZE];
};

_Static_assert(sizeof(struct scratch) <= 32768, "the kernel's limit for each CPU");

/* The programs that share it all run with interrupts off. */
MAP(cpu_scratch, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct scratch, 1, 0);

/* The scheduler may interrupt the task iterator, which therefore has its own. */
MAP(iterator_scratch, BPF_MAP_TYPE_ARRAY, __u32, struct scratch, 1, 0);

/* What a bpf_loop() callback gets: its context has to be on the stack. */
struct loop {
	struct scratch *scratch;
};
