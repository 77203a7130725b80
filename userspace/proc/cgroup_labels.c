#include "proc/cgroup_labels.h"

#include "base/reader.h"
#include "base/text.h"

/* The kinds of unit that have processes. */
static bool is_unit(const char *name)
{
	static const char *const suffixes[] = { ".service", ".scope", ".socket", ".mount",
						".swap" };

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
		if (text_ends_with(name, suffixes[i]))
			return true;
	return false;
}

/*
 * Docker, containerd, CRI-O and Podman all end the name with the id: "docker-ID.scope",
 * "cri-containerd-ID.scope", "crio-ID", "libpod-ID.scope", "pod.slice:cri-containerd:ID", "ID".
 */
static const char *find_container_id(const char *name)
{
	size_t size = strlen(name);
	const char *id;

	if (size > strlen(".scope") && text_ends_with(name, ".scope"))
		size -= strlen(".scope");
	/* conmon watches a container from outside. */
	if (size < CONTAINER_ID_DIGITS || strstr(name, "conmon-"))
		return NULL;
	id = name + size - CONTAINER_ID_DIGITS;
	if (strspn(id, "0123456789abcdef") != CONTAINER_ID_DIGITS)
		return NULL;
	return id == name || id[-1] == '-' || id[-1] == ':' ? id : NULL;
}

void cgroup_labels_parse(struct cgroup_labels *labels, const char *names, size_t size)
{
	struct reader reader = reader_of(names, size);

	labels->unit[0] = labels->container[0] = '\0';
	while (reader_left(&reader)) {
		const char *name = reader_string(&reader), *id = find_container_id(name);
		size_t name_size = strlen(name) + 1;

		if (!labels->unit[0] && is_unit(name) && name_size <= sizeof(labels->unit))
			memcpy(labels->unit, name, name_size);
		if (!labels->container[0] && id) {
			memcpy(labels->container, id, CONTAINER_ID_DIGITS);
			labels->container[CONTAINER_ID_DIGITS] = '\0';
		}
	}
}
