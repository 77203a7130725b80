/* Finds the file or the program that the summary names for a flaw in a stack. */
#pragma once

#include "resolve/quality.h"
#include "resolve/stack/trace.h"

struct culprit blame_process(const struct trace *trace, unsigned int cause, uint64_t value);

/* Blames the file, or the process where the code is not a program's or a library's. */
void blame_code(struct culprits *culprits, const struct trace *trace,
		const struct location *location, unsigned int cause, uint64_t value);

/* Notes the process if its perf map, written at that time, is the furthest from a sample yet. */
void blame_old_map(struct quality *quality, const struct trace *trace, uint64_t written);
