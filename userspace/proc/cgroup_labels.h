/* The systemd unit and the container that a cgroup's path tells of. */
#pragma once

#include <stddef.h>

#include "bpf/records.h"

#define CONTAINER_ID_DIGITS 64

/* "" for none. */
struct cgroup_labels {
	char unit[CGROUP_NAME_SIZE];
	char container[CONTAINER_ID_DIGITS + 1];
};

/* `names` are the parts of the path, each ending in NUL, the innermost first. That one wins. */
void cgroup_labels_parse(struct cgroup_labels *labels, const char *names, size_t size);
