/* The hierarchy of cgroups of version 2, wherever it is mounted. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * The kernel's id of a cgroup, by its folder or by its path as /proc/PID/cgroup has it. Returns 0,
 * -EMEDIUMTYPE for something that is no such cgroup, or another negative errno.
 */
int cgroup_path_id(const char *path, uint64_t *id);

/* Whether some cgroup has that name. */
bool cgroup_path_has_name(const char *name);

/* The id of the outermost cgroup that this process can see, as in a container; or 0. */
uint64_t cgroup_path_root_id(void);
