/*
 * Which processes have an interpreter whose frames can be walked. A process goes by its
 * program_layout() here, so that its forks need no asking. Each file is asked about once.
 */
#pragma once

#include "proc/process.h"
#include "resolve/runtime/runtime.h"

struct interpreter_set;

struct interpreter {
	struct runtime_finding finding; /* only its fault, if the process may not be read */
	uint64_t data_end;
	uint64_t hung_until; /* a read of its memory has hung, so none is tried before this time */
};

/* `kinds` has a bit for each enum runtime_kind to look for. Returns NULL if memory ran out. */
struct interpreter_set *interpreter_set_new(struct worker_pool *pool, unsigned int kinds);

/* Stop the pool first. */
void interpreter_set_free(struct interpreter_set *set);

/*
 * Call it for each new stack, once its process has its mappings. Before the first, `layout` and
 * `executable` are 0. With `lacks_table`, BPF had no table for that stack.
 */
void interpreter_set_examine(struct interpreter_set *set, struct process *process, uint64_t layout,
			     uint64_t executable, bool lacks_table);

/* Whether a worker is looking at its files, or is still reading its mappings. */
bool interpreter_set_is_examining(const struct interpreter_set *set, const struct process *process);

/* NULL if none was found. Valid until the next sweep. */
struct interpreter *interpreter_set_find(const struct interpreter_set *set,
					 const struct process *process, uint64_t layout);

/* Why BPF had no table for a process that was in an interpreter's loop, in that file. */
enum runtime_fault interpreter_set_explain(const struct interpreter_set *set,
					   const struct process *process, uint64_t layout,
					   const struct backing *file);

/* The next change to BPF's map of tables. A table of NULL is to be removed. */
bool interpreter_set_take_change(struct interpreter_set *set, uint64_t *key,
				 const struct runtime_table **table);

/* Forgets the processes that had ended before a time. */
void interpreter_set_sweep(struct interpreter_set *set, uint64_t time);
