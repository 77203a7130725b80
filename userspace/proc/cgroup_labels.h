/* The systemd unit, the container and the pod that a cgroup's path tells of. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "bpf/records.h"

#define POD_UID_SIZE 37

struct cgroup_names {
	const char *names; /* the parts of the path, each ending in NUL, the innermost first */
	size_t size;
	size_t own_size; /* so many of the last bytes lead to cprof's own container, if it is in one
			  */
};

/* "" for none. The innermost of each kind wins. */
struct cgroup_labels {
	char unit[2 * CGROUP_NAME_SIZE]; /* "CONTAINER/NAME" for a unit inside a container */
	char container[CGROUP_NAME_SIZE]; /* an id of 64 digits, or a guest's name */
	char pod[POD_UID_SIZE];
};

/* Returns whether `unit`, which may be NULL, is the cgroup or one above it. */
bool cgroup_labels_parse(struct cgroup_labels *labels, struct cgroup_names path, const char *unit);

static inline struct cgroup_names cgroup_names_of(const struct stack_record *record)
{
	return (struct cgroup_names){ stack_record_cgroup(record), record->cgroup_size,
				      record->own_cgroups };
}
