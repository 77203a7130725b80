/* A task's cgroup, and those above it. Cgroups go by address, as the verifier needs no type. */
#pragma once

#include "bpf/scratch.h"

#define MAX_CGROUP_DEPTH 32

struct cgroup_walk {
	struct scratch *scratch;
	struct cgroup *cgroup;
	bool found;
};

/* The hierarchy's root has no parent and no name. */
static struct cgroup *cgroup_parent(struct cgroup *cgroup)
{
	return BPF_CORE_READ(cgroup, self.parent, cgroup);
}

static __always_inline int cgroup_read_name(struct cgroup *cgroup, char *name)
{
	return bpf_probe_read_kernel_str(name, CGROUP_NAME_SIZE, BPF_CORE_READ(cgroup, kn, name));
}

static long cgroup_match_one(__u32 level __attribute__((unused)), struct cgroup_walk *walk)
{
	struct cgroup *cgroup = walk->cgroup;
	char *name = (char *)walk->scratch->tail;

	if (settings.target == TARGET_CGROUP)
		walk->found = BPF_CORE_READ(cgroup, kn, id) == settings.cgroup_id;
	else
		walk->found = cgroup_read_name(cgroup, name) > 0 &&
			      !bpf_strncmp(name, CGROUP_NAME_SIZE, (const char *)target_unit);
	walk->cgroup = cgroup_parent(cgroup);
	return walk->found || !walk->cgroup;
}

/* A unit is matched by name: each start gives it a new cgroup. */
static bool cgroup_is_target(struct scratch *scratch, struct task_struct *task)
{
	struct cgroup_walk walk = { scratch, BPF_CORE_READ(task, cgroups, dfl_cgrp), false };

	bpf_loop(MAX_CGROUP_DEPTH, cgroup_match_one, &walk, 0);
	return walk.found;
}

static long cgroup_append_one(__u32 level __attribute__((unused)), struct cgroup_walk *walk)
{
	struct stack_record *record = &walk->scratch->record;
	struct cgroup *cgroup = walk->cgroup;
	__u64 used = stack_record_tail(record);
	int size;

	walk->cgroup = cgroup_parent(cgroup);
	OPAQUE(used);
	if (!walk->cgroup || used > MAX_TAIL)
		return 1;
	size = cgroup_read_name(cgroup, (char *)walk->scratch->tail + used);
	if (size <= 0 || record->cgroup_size + size > MAX_CGROUP_PATH)
		return 1;
	record->cgroup_size += size;
	if (record->own_cgroups || BPF_CORE_READ(cgroup, kn, id) == settings.own_root_id)
		record->own_cgroups += size;
	return 0;
}

/* The names travel with the stack, because the cgroup may be gone when user space looks. */
static void cgroup_append_names(struct scratch *scratch, struct task_struct *task)
{
	struct cgroup_walk walk = { scratch, BPF_CORE_READ(task, cgroups, dfl_cgrp), false };

	bpf_loop(MAX_CGROUP_DEPTH, cgroup_append_one, &walk, 0);
}
