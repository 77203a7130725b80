/* Everything that the BPF programs and user space exchange. */
#pragma once

#include "bpf/unwind_rule.h"

#define MAX_KERNEL_FRAMES 127
#define MAX_USER_FRAMES 1024
#define COMM_SIZE 16
#define CGROUP_NAME_SIZE 256
#define MAX_CGROUP_PATH 1024
#define MAX_CPUS 8192 /* the most that a kernel can be built for */

enum target_kind {
	TARGET_ALL,
	TARGET_MEMBERS, /* the processes in the map `members` */
	TARGET_CGROUP,
	TARGET_UNIT,
};

/* Fixed before the programs load, so that the verifier drops the code that is not needed. */
struct bpf_settings {
	__u64 seed;
	__u64 cgroup_id;
	__u64 own_root_id; /* of the cgroup that is the root in cprof's namespace */
	__u64 period; /* of the timers, in nanoseconds */
	__u32 target;
	__u32 pid_namespace; /* its inode number, or 0 for the initial one */
	__u32 command_pid; /* not sampled before its exec */
	__u8 kernel_stacks, user_stacks, idle, frame_pointers_only;
	__u8 locks,
		locks_only; /* waits are kept apart by their futex; those with none are not timed */
	__u8 exact_waits, coarse_waits, wakers;
	__u8 runtimes, lines; /* whether interpreters' frames are walked, and with positions */
	__u8 some_cpus; /* only those in `target_cpus` are profiled */
	__u8 signature_bits; /* as in struct unwind_state */
};

/* Memory that both sides read and write while the programs run. */
struct bpf_shared {
	__u64 samples; /* of the target, whatever became of them */
	__u64 weighed_ticks; /* the part of `samples` that makes up for slow captures */
	__u64 skipped_ticks; /* of any task, that no sample stands for */
	__u64 skipped_target_ticks; /* those of them between two samples of the target */
	__u64 nameless_losses[2][2]; /* that `losses` had no room for, by side and is_wait */
	__u64 missed_children, missed_threads; /* that a full map kept from being followed */
	__u32 side; /* 0 or 1; changes at each drain */
	__u32 table_version; /* raised before each change of the unwind maps */
	__u32 kernel_generation; /* raised when a BPF program is unloaded */
	__u32 drains;
	__u32 has_runtimes; /* the map `runtimes` has had an entry */
};

/* Samples, or nanoseconds and waits. */
struct count {
	__u64 value, waits;
};

struct loss_key {
	__u16 side, is_wait;
	__u32 pid;
	char comm[COMM_SIZE];
};

/* ---- Unwinding ---- */

/* Why a walk of a user stack stopped. */
enum stack_end {
	STACK_GOES_ON,
	STACK_COMPLETE,
	STACK_ABSENT, /* there is no user stack, or none was asked for */
	STACK_PENDING, /* user space is to finish it from a snapshot */
	STACK_NO_ROWS,
	STACK_UNSUPPORTED_RULE,
	STACK_UNREADABLE,
	STACK_NOT_CODE,
	STACK_TOO_DEEP,
	STACK_32_BIT,
	STACK_NO_SNAPSHOT,
	STACK_CODE_REPLACED,
	STACK_NO_FILE,
	STACK_FRAME_POINTERS_ONLY,
	STACK_WAIT_NOT_UNWOUND,
	STACK_RUNTIME_FRAME,
	STACK_VIRTUAL_THREAD,
	STACK_END_COUNT,
};

/* In a user frame: the address is the instruction itself, not the one after a call. */
#define FRAME_EXACT (1ULL << 63)

/* In a user frame: it stands for a run of a runtime's frames, and its address is in their code. */
#define FRAME_RUN (1ULL << 62)

struct unwind_state {
	__u64 pc;
	__u64 regs[UNWIND_REG_COUNT];
	__u64 code; /* the bytes at pc, in the innermost of a run of frames with no rows; else 0 */
	__u32 known; /* a bit for each of regs */
	__u8 exact; /* as FRAME_EXACT */
	__u8 sp_is_bound; /* SP is known only to lie at or above its value */
	__u8 signature_bits; /* how many of a return address's upper bits are no part of it */
};

/* The address whose row describes the frame: a return address may lie past its function's end. */
static inline __u64 unwind_lookup_address(const struct unwind_state *state)
{
	return state->exact ? state->pc : state->pc - 1;
}

static inline __u64 unwind_frame(const struct unwind_state *state)
{
	return state->exact ? state->pc | FRAME_EXACT : state->pc & ~FRAME_EXACT;
}

#define MAX_RULES 16384
#define RULE_MISSING 0xffff

/*
 * The rows of one page of code, each `offset << 16 | rule`, padded with CHUNK_PADDING. A page with
 * too many has a chunk of nothing but padding, and a chunk for each of its parts.
 * The sizes of a chunk and of a process fill the kernel's allocations of 512 and 1,024 bytes.
 */
#define CHUNK_ROWS 112
#define CHUNK_PADDING 0xffffffff
#define CHUNK_PAGE_SHIFT 12
#define CHUNK_PART_SHIFT 9

struct chunk {
	__u32 rows[CHUNK_ROWS];
};

static inline __u64 chunk_key(__u32 module, __u64 address, __u32 shift)
{
	return (__u64)module << 32 | (address >> shift << shift >> 8) | (shift == CHUNK_PART_SHIFT);
}

/* What chunk_key() can hold. */
#define CHUNK_MAX_ADDRESS (1ULL << 40)

#define MAX_RANGES 39

struct code_range {
	__u64 start;
	__u64 bias; /* an address in the process, less the same address in the file */
	__u32 pages; /* of 1 << CHUNK_PAGE_SHIFT bytes */
	__u32 module; /* 0: code with no rows */
};

/* The mappings of a process in which samples have fallen. */
struct process_code {
	__u64 start_time, exec_id;
	__u32 generation; /* no two processes share one; it changes when code is replaced */
	__u32 count;
	struct code_range ranges[MAX_RANGES];
};

/* ---- The ring ---- */

enum record_type {
	RECORD_STACK,
	RECORD_PAGE,
	RECORD_COUNT,
	RECORD_RUNTIME, /* these two are in runtime/records.h */
	RECORD_FUNCTION,
};

static inline __attribute__((always_inline)) __u64 hash_add(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 32;
}

/* Tells programs apart by what both BPF and /proc/PID/stat show, which the exec id is not. */
static inline __u64 program_layout(__u64 stack_start, __u64 code_end, __u64 data_end)
{
	return (stack_start * 0x9e3779b97f4a7c15ULL + code_end) * 0x9e3779b97f4a7c15ULL + data_end;
}

/* Ids are those of cprof's PID namespace. A process is its pid, start time and exec id. */
struct task_facts {
	__u64 start_time, exec_id;
	__u64 layout; /* of program_layout() */
	__u64 executable; /* a hash that stands for that file */
	__u32 pid, tid, parent;
	__u32 inner_pid, uid, mount_namespace;
	char comm[COMM_SIZE];
};

enum stack_flag {
	STACK_RUNNABLE = 1,
	STACK_FROM_SCHEDULER = 2, /* the innermost kernel frames are the tracepoint's own */
	STACK_BLOCKED = 4, /* pending, with no pages: they can be read while the thread waits */
	STACK_COUNTED = 8, /* it took a place in the count map */
	STACK_FUTEX_BITSET = 16, /* the futex command is WAIT_BITSET */
	STACK_INTERPRETER_LOCK = 32, /* the futex is a runtime's own lock: a GIL or a monitor */
	STACK_WAIT = 64, /* it counts nanoseconds */
	STACK_LOCK = 128, /* a wait whose futex is part of its key */
	STACK_ON_SOCKET = 256, /* a wait in poll for one connected socket */
	STACK_WAKER = 512, /* it has ended a wait, and counts nothing itself */
	STACK_IN_PROGRAM = 1024, /* its task is no kernel thread, nor in an exec or an exit */
};

/* This bit of a key tells what its count is, also if its stack is not known. */
#define KEY_OF_WAIT 2

#define MAX_COMMAND 2048

/* What a process was started with. It may hold secrets, so only a name is taken from it. */
struct command_line {
	char file[64]; /* the name of its executable */
	char path[256]; /* that was given to exec, or "" */
	char arguments[];
};

/* exec leaves its path after the environment. It ends one word below the top of the stack. */
static inline int command_path_is_sound(__u64 end)
{
	return (end + 8) % 4096 == 0;
}

/* What STACK_PENDING goes on from. Its pc is the last user frame's. */
struct stack_resume {
	struct unwind_state state;
	__u64 top; /* of the thread's own stack */
	__u64 thread_pointer;
	__u64 switches; /* of a blocked thread: as long as they stay, so does its stack */
};

/*
 * A stack that is new since the last drain. It is followed by the kernel's frames, the user's,
 * a struct stack_resume if it is pending, the names of its cgroup and each one above, and perhaps
 * a struct command_line.
 */
struct stack_record {
	__u32 type, cpu;
	__u64 time;
	__u64 key; /* under which the count map has its further samples */
	__u64 samples; /* that this record itself stands for: 0 for a wait */
	__u64 futex; /* the address waited on */
	struct task_facts task;
	__u32 generation;
	__u16 kernel_depth, user_depth, cgroup_size, command_size;
	__u16 own_cgroups; /* the bytes of those names that lie at or above cprof's own root */
	__u16 flags;
	__u8 end;
	__u8 condition_offset; /* of the futex, if it seems to be in a condition variable */
	__u8 runtime_kind, runtime_fault; /* of the enums with those names */
};

/* The bytes that follow a stack record. */
static inline __u64 stack_record_tail(const struct stack_record *record)
{
	return 8 * ((__u64)record->kernel_depth + record->user_depth) +
	       (record->end == STACK_PENDING ? sizeof(struct stack_resume) : 0) +
	       record->cgroup_size + record->command_size;
}

static inline const __u64 *stack_record_frames(const struct stack_record *record)
{
	return (const __u64 *)(record + 1);
}

static inline const struct stack_resume *stack_record_resume(const struct stack_record *record)
{
	return (const void *)(stack_record_frames(record) + record->kernel_depth +
			      record->user_depth);
}

static inline const char *stack_record_cgroup(const struct stack_record *record)
{
	return (const char *)(stack_record_resume(record) + (record->end == STACK_PENDING));
}

static inline const struct command_line *stack_record_command(const struct stack_record *record)
{
	return (const void *)(stack_record_cgroup(record) + record->cgroup_size);
}

/* Padded, so that records may follow each other. */
static inline __u64 stack_record_size(const struct stack_record *record)
{
	return sizeof(*record) + ((stack_record_tail(record) + 7) & ~7ULL);
}

#define SNAPSHOT_PAGE_SIZE 4096ULL
#define SNAPSHOT_NEAR_PAGES 80 /* upwards from the stack pointer */
#define SNAPSHOT_TOP_PAGES 16 /* downwards from the top, where the others do not get there */
#define SNAPSHOT_RED_ZONE 128

/* A page of the stack whose record follows with the same CPU and time. */
struct page_record {
	__u32 type, cpu;
	__u64 time;
	__u64 address;
	__u8 data[SNAPSHOT_PAGE_SIZE];
};

/* The pages that a snapshot tries to copy: [near, near_end) and [far, far_end). */
struct snapshot_plan {
	__u64 near, near_end, far, far_end;
};

/* Beyond this distance from the top, a thread is taken to be on some other stack. */
#define SNAPSHOT_STACK_REACH (64ULL << 20)

static inline void snapshot_plan_make(struct snapshot_plan *plan, __u64 sp, __u64 top)
{
	__u64 mask = ~(SNAPSHOT_PAGE_SIZE - 1);

	plan->near = (sp - SNAPSHOT_RED_ZONE) & mask;
	plan->far_end = (top & mask) + SNAPSHOT_PAGE_SIZE;
	plan->far = plan->far_end - SNAPSHOT_TOP_PAGES * SNAPSHOT_PAGE_SIZE;
	if (plan->far_end - plan->near > SNAPSHOT_STACK_REACH) {
		plan->near_end = plan->near + SNAPSHOT_TOP_PAGES * SNAPSHOT_PAGE_SIZE;
		return;
	}
	plan->near_end = plan->near + SNAPSHOT_NEAR_PAGES * SNAPSHOT_PAGE_SIZE;
	if (plan->near_end > plan->far_end)
		plan->near_end = plan->far_end;
	if (plan->far < plan->near_end)
		plan->far = plan->near_end;
}

/* Waiting time that the count map had no room for, or that has a waker. */
struct count_record {
	__u32 type, unused;
	__u64 key, waker; /* the keys of two stacks; the second may be 0 */
	struct count count;
};

/* How many stacks one sweep can be asked to send anew. */
#define MAX_SPOILED_KEYS 4096
