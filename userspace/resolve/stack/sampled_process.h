/* What the stacks of one process share: its latest cgroup, and its runtimes. */
#pragma once

#include "proc/cgroup_labels.h"
#include "resolve/runtime/process_runtimes.h"

struct sampled_process;

/* Returns NULL if memory ran out. */
struct sampled_process *sampled_process_new(struct process *process, struct runtime_set *runtimes);
struct sampled_process *sampled_process_hold(struct sampled_process *sampled);
void sampled_process_drop(struct sampled_process *sampled);

/* Takes what a new stack tells of its process. */
void sampled_process_update(struct sampled_process *sampled, const struct stack_record *record);

struct process *sampled_process_get(const struct sampled_process *sampled);
struct process_runtimes *sampled_process_runtimes(const struct sampled_process *sampled);
const struct cgroup_labels *sampled_process_cgroup(const struct sampled_process *sampled);

/* Whether one reference is left, and there are no names that would have to be read again. */
bool sampled_process_is_idle(const struct sampled_process *sampled);
