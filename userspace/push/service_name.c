#include "push/service_name.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/container_id.h"
#include "base/text.h"

#define NO_SERVICE "unknown_service"

#define DIGIT "[0-9]"
#define HEX_4 "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]"
#define HEX_8 HEX_4 HEX_4
#define HEX_16 HEX_8 HEX_8
#define UUID HEX_8 "-" HEX_4 "-" HEX_4 "-" HEX_4 "-" HEX_8 HEX_4
#define UUID_SIZE 36

/* What Kubernetes makes its suffixes of, and what is left of that in the hash of a template. */
#define RANDOM_LETTERS "bcdfghjklmnpqrstvwxz2456789"
#define HASH_LETTERS "456789bcdf"
#define SUFFIX_SIZE 5
#define LONGEST_MADE_UP_POD 63

#define SMALLEST_TELLING_ID 100

/*
 * The first pattern of a list that matches decides, and a '!' before it says no. In a pattern, '#'
 * stands for a whole number; such a one can't have other digits.
 */
static const char *const passing_units[] = {
	"*" HEX_16 HEX_16 HEX_16 HEX_16 "*", /* of a container, its monitor or its health check */
	"session-#.scope",
	"session-c#.scope",
	"run-#.s*", /* systemd-run */
	"run-u#.s*",
	"run-p#-i#.s*",
	"run-r" HEX_8 "*.s*",
	"*@#-#-#.service", /* of one connection to a socket: a count, and who is at its ends */
	"*@#-*#_#-#.service",
	"*@#-*:#-*:#.service",
	"*@#-*unknown.service",
	"*@" UUID ".service",
	"app-*@" HEX_16 "*.service",
	"dbus-:*",
	"machine-qemu\\x2d" DIGIT "*", /* libvirt counts its starts */
	"machine-lxc\\x2d" DIGIT "*",
	"machine-*" HEX_16 ".scope", /* systemd-nspawn --ephemeral */
	"!machine-*",
	UUID "*.scope", /* Nomad */
	"*[-.]" HEX_8 "*.scope", /* snaps, terminals and desktop programs, with a random part */
	"*-*" DIGIT DIGIT DIGIT ".scope", /* or with a pid */
	NULL,
};

/* They hold, but would be one name for all containers. */
static const char *const runtime_units[] = {
	"*containerd*.service", "docker.service", "*dockerd.service",
	"crio.service",		"podman.service", NULL,
};

static const char *const passing_threads[] = {
	"kworker/[u0-9]*", "kvm-pit/#",	  "vhost-#",	     "iou-*-#", "Thread-#*",
	"Timer-#",	   "pool-#-thr*", "ForkJoinPool-#*", NULL,
};

static const char *const passing_guests[] = { "lxc-#-*", "*-" HEX_16, NULL };

static bool is_one_of(const char *text, const char *const *patterns)
{
	char shape[NAME_MAX + 1] = "";

	for (size_t at = 0, size = 0; text[at] && size < NAME_MAX; size++) {
		size_t digits = strspn(text + at, SPAN_DIGITS);

		shape[size] = (char)(digits ? '#' : text[at]);
		at += MAX(digits, 1);
	}
	for (; *patterns; patterns++)
		if (!fnmatch(*patterns + (**patterns == '!'), strchr(*patterns, '#') ? shape : text,
			     FNM_NOESCAPE))
			return **patterns != '!';
	return false;
}

static const char *text_of(const struct profile *profile, const struct labels *labels,
			   enum label label)
{
	return profile_string(profile, labels->of[label]);
}

/* Whether a thread's or a program's name holds a count or an id. */
static bool is_numbered(const char *name, const struct labels *labels)
{
	const char *digits = name + strlen(name);
	uint64_t number;

	while (digits > name && isdigit((unsigned char)digits[-1]))
		digits--;
	number = strtoull(digits, NULL, 10);
	return is_one_of(name, passing_threads) ||
	       (number >= SMALLEST_TELLING_ID && (number == labels_number(labels, LABEL_PID) ||
						  number == labels_number(labels, LABEL_THREAD)));
}

static struct span name_of_process(const struct profile *profile, const struct labels *labels)
{
	struct span name = span_of(profile_string(profile, labels_get(labels, LABEL_PROCESS)));

	if (is_numbered(name.data, labels)) {
		name.size = strcspn(name.data, "/" SPAN_DIGITS);
		while (name.size && !isalpha((unsigned char)name.data[name.size - 1]))
			name.size--;
	}
	return name;
}

/* Takes off the part after the last dash, if that has such a size and only those letters. */
static bool take_part(struct span *name, const char *letters, size_t least, size_t most)
{
	const char *dash = memrchr(name->data, '-', name->size);
	size_t size = dash ? (size_t)(name->data + name->size - dash - 1) : 0;

	if (!dash || dash == name->data || size < least || size > most ||
	    strspn(dash + 1, letters) < size)
		return false;
	name->size -= size + 1;
	return true;
}

static bool take_suffix(struct span *name)
{
	return take_part(name, RANDOM_LETTERS, SUFFIX_SIZE, SUFFIX_SIZE);
}

static bool take_hash(struct span *name)
{
	return take_part(name, HASH_LETTERS, 4, 10) || take_part(name, RANDOM_LETTERS, 8, 10) ||
	       take_part(name, SPAN_HEX_DIGITS, 8, 10);
}

/* The node's name is the host's, with or without a domain. */
static bool take_node(struct span *name, const char *host)
{
	size_t size = strcspn(name->data, "."), host_size = strcspn(host, ".");

	if (size <= host_size + 1 || name->data[size - host_size - 1] != '-' ||
	    strncasecmp(name->data + size - host_size, host, host_size) != 0)
		return false;
	name->size = size - host_size - 1;
	return true;
}

/*
 * Undoes what the controllers add: NAME-HASH-SUFFIX for a Deployment, NAME-MINUTE-SUFFIX for a
 * CronJob, NAME[-SUFFIX][-INDEX]-SUFFIX for a DaemonSet or a Job, NAME-INDEX for a StatefulSet, and
 * NAME-NODE for a static pod, which is mostly the system's.
 */
static struct span name_of_workload(const struct profile *profile, const struct labels *labels)
{
	struct span name = name_of_pod(profile, labels);

	if (text_starts_with(text_of(profile, labels, LABEL_POD), "kube-system/") &&
	    take_node(&name, profile_string(profile, profile_info(profile)->host)))
		return name;
	if (take_suffix(&name)) {
		if (take_hash(&name) || take_suffix(&name))
			return name;
	} else if (name.size == LONGEST_MADE_UP_POD &&
		   strspn(name.data + name.size - SUFFIX_SIZE, RANDOM_LETTERS) == SUFFIX_SIZE) {
		/* The name was cut to make room for the suffix. */
		name.size -= SUFFIX_SIZE;
		take_part(&name, HASH_LETTERS SPAN_DIGITS, 1, 10);
		return name;
	}
	if (take_part(&name, SPAN_DIGITS, 1, 10))
		take_part(&name, SPAN_DIGITS, 8, 10);
	return name;
}

/* The unit, if it is a good name. */
static const char *lasting_unit(const struct profile *profile, const struct labels *labels)
{
	const char *container = text_of(profile, labels, LABEL_CONTAINER);
	const char *path = text_of(profile, labels, LABEL_UNIT), *unit = text_basename(path);
	bool is_inside = unit != path && !strncmp(path, container, unit - path - 1);

	if (!is_inside && (labels->of[LABEL_POD] ||
			   (container_is_id(container) && is_one_of(unit, runtime_units))))
		return "";
	return is_one_of(unit, passing_units) ? "" : unit;
}

struct span name_of_service(const struct profile *profile, const struct labels *labels)
{
	const char *comm = text_of(profile, labels, LABEL_COMM);
	struct span name = span_of(lasting_unit(profile, labels));

	if (!name.size)
		name = name_of_workload(profile, labels);
	if (!name.size && !labels->of[LABEL_UNIT] && !labels->of[LABEL_POD] &&
	    !container_is_id(text_of(profile, labels, LABEL_CONTAINER)) &&
	    !is_numbered(comm, labels))
		name = span_of(comm);
	if (!name.size)
		name = name_of_process(profile, labels);
	return name.size ? name : span_of(NO_SERVICE);
}

struct span name_of_service_in_first_release(const struct profile *profile,
					     const struct labels *labels)
{
	const char *container = text_of(profile, labels, LABEL_CONTAINER);
	uint32_t name = labels->of[LABEL_UNIT] ?: labels->of[LABEL_COMM];

	if (!labels->of[LABEL_UNIT] && *container)
		return (struct span){ container, strnlen(container, CONTAINER_SHOWN_DIGITS) };
	return span_of(name ? profile_string(profile, name) : NO_SERVICE);
}

/* A pod whose name is not known has its uid in place of NAMESPACE/NAME. */
struct span name_of_namespace(const struct profile *profile, const struct labels *labels)
{
	const char *pod = text_of(profile, labels, LABEL_POD);

	return (struct span){ pod, strchr(pod, '/') ? strcspn(pod, "/") : 0 };
}

struct span name_of_pod(const struct profile *profile, const struct labels *labels)
{
	const char *slash = strchr(text_of(profile, labels, LABEL_POD), '/');

	return span_of(slash ? slash + 1 : "");
}

struct span name_of_container_in_pod(const struct profile *profile, const struct labels *labels)
{
	return span_of(text_of(profile, labels, LABEL_CONTAINER_NAME));
}

struct span name_of_container(const struct profile *profile, const struct labels *labels)
{
	const char *guest = text_of(profile, labels, LABEL_CONTAINER);

	if (container_is_id(guest) || is_one_of(guest, passing_guests))
		return name_of_container_in_pod(profile, labels);
	/* Nomad's allocation, and then its task. */
	return span_of(fnmatch(UUID ".*", guest, 0) ? guest : guest + UUID_SIZE + 1);
}

struct span name_of_executable(const struct profile *profile, const struct labels *labels)
{
	struct span name = name_of_process(profile, labels);

	name.size = labels->of[LABEL_PROCESS] ? MIN(name.size, strcspn(name.data, " ")) : 0;
	return name;
}
