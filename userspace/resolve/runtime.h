/* The runtimes that make code as they run, and what each needs to be profiled well. */
#pragma once

#include <stdbool.h>

struct runtime {
	const char *name; /* "the JVM", "node" */

	/* Each is an order that can follow a colon: "start it with --perf-basic-prof". */
	const char *map_advice; /* gets a perf map written */
	const char *stack_advice; /* gets whole stacks; NULL if it needs nothing for them */

	bool map_is_snapshot; /* written on request, so it does not follow recompilation */
};

/* The runtime that a mapped file belongs to, or NULL. The path may end in " (deleted)". */
const struct runtime *runtime_of_path(const char *path);
