/*
 * Where stacks begin: a program's entry point, the child's side of clone, and the trampolines
 * of coroutines. Also the code that signal handlers return to. CFI is missing or wrong for many.
 */
#pragma once

#include "binary/unwind/code_image.h"
#include "binary/unwind/instruction.h"
#include "binary/unwind/unwind_table.h"

/* These three return 0 or -ENOMEM. */
int unwind_roots_mark_entry(struct unwind_table *table, struct code_image *image);

/* Flags the body of each function whose rows show that it makes a frame and never leaves it. */
int unwind_roots_mark_dead_ends(struct unwind_table *table);

/* `syscalls` has the instructions of interest that were found so far. This may add more. */
int unwind_roots_mark_threads(struct unwind_table *table, struct code_image *image,
			      code_addresses *syscalls);

/* The size of the trampoline that Boost.Context starts its fibers from, if it is here; else 0. */
size_t unwind_roots_match_fiber(struct code_image *image, uint64_t address);

/* Whether it loads the number of a system call that starts a thread or ends a signal handler. */
bool unwind_roots_is_of_interest(const struct instruction *instruction);

/* Adds such instructions from a short range whose instruction bounds are not known. */
void unwind_roots_scan(struct code_image *image, uint64_t start, uint64_t end,
		       code_addresses *syscalls);
