#include "proc/cgroup_labels.h"

#include <fnmatch.h>
#include <string.h>

#include "base/container_id.h"
#include "base/text.h"

#define HEX "0123456789abcdef"
#define UUID "????????[-]????[-]????[-]????[-]????????????"

/* Guests that go by a name, which stands between the prefix and the suffix. */
static const struct guest_form {
	const char *parent, *name; /* for fnmatch(3) */
	const char *prefix, *suffix;
} guest_forms[] = {
	{ "*", "lxc.payload.?*", "lxc.payload.", "" },
	{ "lxc", "*", "", "" },
	{ "lxc.payload", "*", "", "" },
	{ "*", "systemd-nspawn@?*.service", "systemd-nspawn@", ".service" },
	{ "machine.slice", "machine-?*.scope", "machine-", ".scope" },
	{ "*.slice", UUID ".?*.scope", "", ".scope" }, /* Nomad's allocation and task */
};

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
static bool find_container_id(const char *name, char *container)
{
	size_t size = strlen(name);
	const char *id;

	if (size > strlen(".scope") && text_ends_with(name, ".scope"))
		size -= strlen(".scope");
	/* conmon watches a container from outside. */
	if (size < CONTAINER_ID_DIGITS || strstr(name, "conmon-"))
		return false;
	id = name + size - CONTAINER_ID_DIGITS;
	if (strspn(id, HEX) != CONTAINER_ID_DIGITS ||
	    (id != name && id[-1] != '-' && id[-1] != ':'))
		return false;
	*(char *)mempcpy(container, id, CONTAINER_ID_DIGITS) = '\0';
	return true;
}

/* systemd writes a dash in a machine's name as \x2d. */
static void unescape(char *out, const char *name, const char *end)
{
	for (; name < end; name++) {
		bool is_dash = end - name >= 4 && text_starts_with(name, "\\x2d");

		*out++ = (char)(is_dash ? '-' : *name);
		name += is_dash ? 3 : 0;
	}
	*out = '\0';
}

static bool find_guest(const char *parent, const char *name, char *container)
{
	/* What runs in the scope of libvirt's virtual machine is the host's QEMU. */
	if (text_starts_with(name, "machine-qemu\\x2d"))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(guest_forms); i++) {
		const struct guest_form *form = &guest_forms[i];

		if (fnmatch(form->name, name, 0) || fnmatch(form->parent, parent, 0))
			continue;
		unescape(container, name + strlen(form->prefix),
			 name + strlen(name) - strlen(form->suffix));
		return true;
	}
	return false;
}

/* "podUID", or "kubepods-burstable-podUID.slice" with '_' for '-'. A static pod's has no dashes. */
static void find_pod(const char *name, char *pod)
{
	const char *uid = text_starts_with(name, "pod") ? name : strstr(name, "-pod");
	size_t size;

	if (!uid || (uid != name && !strstr(name, "kubepods")))
		return;
	uid += strlen("pod") + (uid != name);
	size = strspn(uid, HEX "-_");
	if ((size != 32 && size != POD_UID_SIZE - 1) || (uid[size] && uid[size] != '.'))
		return;
	for (size_t i = 0; i < size; i++)
		pod[i] = (char)(uid[i] == '_' ? '-' : uid[i]);
	pod[size] = '\0';
}

bool cgroup_labels_parse(struct cgroup_labels *labels, struct cgroup_names path, const char *unit)
{
	char guest[CGROUP_NAME_SIZE] = "", outer[CGROUP_NAME_SIZE] = "",
	     whole[sizeof(labels->unit)];
	const char *parent = "", *name, *end = memrchr(path.names, '\0', path.size);
	bool in_unit = false, is_container;

	labels->unit[0] = labels->container[0] = labels->pod[0] = '\0';
	for (; end; parent = name, end = name > path.names ? name - 1 : NULL) {
		name = memrchr(path.names, '\0', end - path.names);
		name = name ? name + 1 : path.names;
		if (end - name >= CGROUP_NAME_SIZE)
			continue;
		/* systemd-nspawn itself stands beside its guest. */
		if (!strcmp(name, "supervisor") &&
		    fnmatch("@(systemd-nspawn\\@|machine-)*", parent, FNM_EXTMATCH) == 0)
			memcpy(labels->container, outer, sizeof(outer));
		memcpy(outer, labels->container, sizeof(outer));
		is_container = find_container_id(name, labels->container) ||
			       find_guest(parent, name, labels->container);
		find_pod(name, labels->pod);
		(void)text_format(whole, sizeof(whole), "%s%s%s", is_container ? "" : guest,
				  *guest && !is_container ? "/" : "", name);
		in_unit |= unit && !strcmp(whole, unit);
		if (is_unit(name))
			memcpy(labels->unit, whole, sizeof(whole));
		if (is_container && (size_t)(path.names + path.size - name) > path.own_size)
			(void)text_format(guest, sizeof(guest), "%.*s",
					  (int)container_shown_size(labels->container),
					  labels->container);
	}
	return in_unit;
}
