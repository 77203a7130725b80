/* All runtimes together, as the rest of resolve/ sees them: for one sampled process at a time. */
#pragma once

#include "base/worker/worker.h"
#include "bpf/records.h"
#include "proc/process.h"
#include "resolve/runtime/runtime.h"

struct runtime_set;
struct process_runtimes;

/* Both return NULL if memory ran out. */
struct runtime_set *runtime_set_new(struct worker_pool *pool);
struct process_runtimes *process_runtimes_new(struct runtime_set *set, struct process *process);

void process_runtimes_drop(struct process_runtimes *runtimes);

/* Stop the pool and drop every process's runtimes first. */
void runtime_set_free(struct runtime_set *set);

/* Takes the facts of a sample that has a user stack. */
void process_runtimes_note_task(struct process_runtimes *runtimes, const struct task_facts *task);
const struct runtime_target *process_runtimes_target(const struct process_runtimes *runtimes);

/* A new stack has got its mappings. */
void process_runtimes_note_stack(struct process_runtimes *runtimes, bool has_jit_code);
void process_runtimes_note_exit(struct process_runtimes *runtimes);

/* The runtime that its mapped files tell of, or NULL. */
const struct runtime *process_runtimes_recognise(const struct process_runtimes *runtimes);

/* Whether the frame pointers of its JIT code can be followed. */
enum jit_callers {
	JIT_UNCHECKED,
	JIT_BEING_CHECKED,
	JIT_TRUSTED,
	JIT_TRUSTED_BY_FLAG, /* its runtime's flag for whole stacks was seen */
	JIT_SKIPS_CALLERS,
};

enum jit_callers process_runtimes_jit_callers(const struct process_runtimes *runtimes);

/* Starts to fetch names, once for each interval's serial number. */
void process_runtimes_want_names(struct process_runtimes *runtimes, uint64_t serial);
bool process_runtimes_are_busy(const struct process_runtimes *runtimes);

/* The furthest that any source of names has got. */
enum runtime_names_state process_runtimes_names_state(const struct process_runtimes *runtimes);

/* The name is valid until the pool's next dispatch. */
bool process_runtimes_find(const struct process_runtimes *runtimes, uint64_t address,
			   struct runtime_symbol *symbol);
