/* What became of the samples, by cause. Values are samples, or microseconds of waiting. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "bpf/records.h"
#include "resolve/runtime/runtime.h"

enum loss_cause {
	LOSS_BUFFER_FULL,
	LOSS_NO_MEMORY,
	LOSS_STALE_MAPPINGS,
	LOSS_COUNT,
};

enum unnamed_cause {
	NAMED,
	UNNAMED_STRIPPED,
	UNNAMED_JIT_NO_MAP,
	UNNAMED_JIT_NOT_IN_MAP,
	UNNAMED_JIT_MAP_REFUSED,
	UNNAMED_FILE_GONE,
	UNNAMED_FILE_DENIED,
	UNNAMED_FILE_DAMAGED,
	UNNAMED_FILE_SLOW,
	UNNAMED_FILE_INTERRUPTED,
	UNNAMED_NO_MAPPING,
	UNNAMED_MAPPINGS_SLOW,
	UNNAMED_32_BIT,
	UNNAMED_KERNEL_HIDDEN,
	UNNAMED_KERNEL,
	UNNAMED_RUNTIME, /* an enum runtime_fault tells more */
	UNNAMED_COUNT,
};

#define CULPRIT_NAME_SIZE 256
#define MAX_CULPRITS 32

/* The file, or else the process, that a share of some cause comes from. */
struct culprit {
	uint64_t value;
	unsigned int cause;
	pid_t pid, inner_pid; /* 0 for a file */
	const struct runtime *runtime;
	const char *cure; /* for a file that could not be read; else NULL */
	bool has_stack_flag;
	char name[CULPRIT_NAME_SIZE]; /* a path, or a program */
};

/* The largest culprits. With more than fit, a value is a lower bound. */
struct culprits {
	struct culprit items[MAX_CULPRITS];
};

struct quality {
	uint64_t total;
	uint64_t lost[LOSS_COUNT];
	uint64_t ends[STACK_END_COUNT];
	uint64_t frames[UNNAMED_COUNT]; /* each frame counts with its stack's value */
	uint64_t runtime_faults[RUNTIME_FAULT_COUNT]; /* each stack counts for its first */
	struct culprits truncators, unnamed, interpreters;

	/* The process whose snapshot of a perf map lay furthest from a sample, in nanoseconds. */
	struct culprit stale_map;
};

/* Adds its value. Returns the entry, for the caller to complete if its runtime is NULL. */
struct culprit *culprits_add(struct culprits *culprits, const struct culprit *culprit);

/* NULL if there is none of that cause. */
const struct culprit *culprits_largest(const struct culprits *culprits, unsigned int cause);
