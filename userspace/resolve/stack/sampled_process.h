/* What the stacks of one process share: its latest cgroup, and what each runtime keeps of it. */
#pragma once

#include "proc/cgroup_labels.h"
#include "proc/process.h"
#include "resolve/runtime/runtime.h"

struct sampled_process;

/* Returns NULL if memory ran out. */
struct sampled_process *sampled_process_new(struct process *process,
					    const struct runtime_set *runtimes);
struct sampled_process *sampled_process_hold(struct sampled_process *sampled);
void sampled_process_drop(struct sampled_process *sampled);

/* A new stack has come. Returns whether it is in `unit`, which may be NULL. */
bool sampled_process_update(struct sampled_process *sampled, const struct stack_record *record,
			    const char *unit);

/* A stack has got its mappings; the process has ended. */
void sampled_process_note_stack(struct sampled_process *sampled, bool has_jit_code);
void sampled_process_note_exit(struct sampled_process *sampled);

/* Its first working folder that was seen, so that its files keep their names. The root is "". */
void sampled_process_note_folder(struct sampled_process *sampled, const char *folder);
const char *sampled_process_folder(const struct sampled_process *sampled);

struct process *sampled_process_get(const struct sampled_process *sampled);
const struct cgroup_labels *sampled_process_cgroup(const struct sampled_process *sampled);
const struct runtime_target *sampled_process_target(const struct sampled_process *sampled);

/* The runtime that its mapped files tell of, or NULL. */
const struct runtime *sampled_process_runtime(const struct sampled_process *sampled);

/* Whether the frame pointers of its JIT code can be followed. */
enum jit_callers {
	JIT_UNCHECKED,
	JIT_BEING_CHECKED,
	JIT_TRUSTED,
	JIT_TRUSTED_BY_FLAG, /* its runtime's flag for whole stacks was seen */
	JIT_SKIPS_CALLERS,
};

enum jit_callers sampled_process_jit(const struct sampled_process *sampled);

/* Starts to fetch the runtimes' names, once for each interval's serial number. */
void sampled_process_want_names(struct sampled_process *sampled, uint64_t serial);

/* Busy if any source of names is, and the furthest state that any has got to. */
struct runtime_status sampled_process_names(const struct sampled_process *sampled);

/* The name is valid until the pool's next dispatch. */
bool sampled_process_find_name(const struct sampled_process *sampled, uint64_t address,
			       struct runtime_symbol *symbol);

/* Whether one reference is left, and there are no names that would have to be read again. */
bool sampled_process_is_idle(const struct sampled_process *sampled);

/* Whether a perf map, or another source, names its JIT code. */
static inline bool sampled_process_has_names(const struct sampled_process *sampled)
{
	return sampled_process_names(sampled).state == RUNTIME_NAMES_READ;
}
