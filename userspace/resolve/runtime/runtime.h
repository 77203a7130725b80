/* The runtimes that make code as they run, and what each needs to be profiled well. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct runtime {
	const char *name; /* "the JVM", "node" */

	/* Each is an order that can follow a colon: "start it with --perf-basic-prof". */
	const char *map_advice; /* gets a perf map written */
	const char *stack_advice; /* gets whole stacks; NULL if it needs nothing for them */

	const char *stack_flag; /* what following stack_advice puts in its arguments */

	bool skips_callers; /* without that flag, its frame pointers lead past them */
	bool has_no_map; /* no flag brings one, and map_advice tells what else to do */
	bool map_is_snapshot; /* written on request, so it does not follow recompilation */
};

/* The runtime that a mapped file belongs to, or NULL. The path may end in " (deleted)". */
const struct runtime *runtime_of_path(const char *path);

enum runtime_flag {
	RUNTIME_FLAG_UNKNOWN, /* it is not seen, but may be in a file of options */
	RUNTIME_FLAG_GIVEN,
	RUNTIME_FLAG_MISSING,
};

/* Looks for its stack_flag in a process's arguments and environment. It may block. */
enum runtime_flag runtime_find_stack_flag(const struct runtime *runtime, pid_t tid);
