#include "push/service_name.h"

#include <ctype.h>
#include <fnmatch.h>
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

/* In these lists, the first pattern that matches decides, and a '!' before it says no. */
static const char *const passing_units[] = {
	"*" HEX_16 HEX_16 HEX_16 HEX_16 "*", /* of a container, its monitor or its health check */
	"session-" DIGIT "*.scope",
	"session-c" DIGIT "*.scope",
	"run-" DIGIT "*.s*", /* systemd-run */
	"run-[up]" DIGIT "*.s*",
	"run-r" HEX_8 "*.s*",
	"*@" DIGIT "*-" DIGIT "*-*.service", /* of one connection to a socket */
	"*@" DIGIT "*-*:*-*.service",
	"*@" UUID ".service",
	"app-*@" HEX_16 "*.service",
	"dbus-:*",
	"machine-qemu\\x2d" DIGIT "*", /* libvirt counts its starts */
	"machine-lxc\\x2d" DIGIT "*",
	"machine-*" HEX_16 ".scope", /* systemd-nspawn --ephemeral */
	"!machine-*",
	UUID "*.scope", /* Nomad */
	"*[-.]" HEX_8 "*.scope", /* snaps, terminals and desktop programs, with a random part */
	"*-" DIGIT DIGIT DIGIT "*.scope", /* or with a pid */
	NULL,
};

/* They hold, but would be one name for all containers. */
static const char *const runtime_units[] = { "*containerd*.service", "docker.service", NULL };

static const char *const passing_threads[] = {
	"kworker/[u0-9]*",	"kvm-pit/" DIGIT "*",	   "vhost-" DIGIT "*",
	"iou-*-" DIGIT "*",	"Thread-" DIGIT "*",	   "Timer-" DIGIT "*",
	"pool-" DIGIT "*-thr*", "ForkJoinPool-" DIGIT "*", NULL,
};

static const char *const passing_guests[] = { "lxc-" DIGIT "*-*", "*-" HEX_16, NULL };

static bool is_one_of(const char *text, const char *const *patterns)
{
	for (; *patterns; patterns++)
		if (!fnmatch(*patterns + (**patterns == '!'), text, FNM_NOESCAPE))
			return **patterns != '!';
	return false;
}

static struct name whole(const char *text)
{
	return (struct name){ text, strlen(text) };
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

static struct name name_of_process(const struct profile *profile, const struct labels *labels)
{
	struct name name = whole(profile_string(profile, labels_get(labels, LABEL_PROCESS)));

	if (is_numbered(name.text, labels)) {
		name.size = strcspn(name.text, "/0123456789");
		while (name.size && !isalpha((unsigned char)name.text[name.size - 1]))
			name.size--;
	}
	return name;
}

/* Takes off the part after the last dash, if that has such a size and only those letters. */
static bool take_part(struct name *name, const char *letters, size_t least, size_t most)
{
	const char *dash = memrchr(name->text, '-', name->size);
	size_t size = dash ? (size_t)(name->text + name->size - dash - 1) : 0;

	if (!dash || dash == name->text || size < least || size > most ||
	    strspn(dash + 1, letters) < size)
		return false;
	name->size -= size + 1;
	return true;
}

static bool take_hash(struct name *name)
{
	return take_part(name, HASH_LETTERS, 4, 10) ||
	       take_part(name, RANDOM_LETTERS "013ae", 8, 10);
}

/*
 * Undoes what the controllers add: NAME-HASH-SUFFIX for a Deployment, NAME-MINUTE-SUFFIX for a
 * CronJob, NAME[-INDEX]-SUFFIX for a DaemonSet or a Job, NAME-INDEX for a StatefulSet, and
 * NAME-NODE for a static pod.
 */
static struct name workload_of(struct name name, const char *host)
{
	const char *end = name.text + name.size;
	size_t host_size = strlen(host);

	if (name.size > host_size + 1 && *(end - host_size - 1) == '-' &&
	    !strcasecmp(end - host_size, host))
		return (struct name){ name.text, name.size - host_size - 1 };
	if (take_part(&name, RANDOM_LETTERS, SUFFIX_SIZE, SUFFIX_SIZE)) {
		if (take_hash(&name))
			return name;
	} else if (name.size == LONGEST_MADE_UP_POD &&
		   strspn(end - SUFFIX_SIZE, RANDOM_LETTERS) == SUFFIX_SIZE) {
		/* The name was cut to make room for the suffix. */
		name.size -= SUFFIX_SIZE;
		take_part(&name, HASH_LETTERS "0123", 1, 10);
		return name;
	}
	if (take_part(&name, "0123456789", 1, 10))
		take_part(&name, "0123456789", 8, 10);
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

struct name name_of_service(const struct profile *profile, const struct labels *labels)
{
	const char *comm = text_of(profile, labels, LABEL_COMM);
	struct name name = whole(lasting_unit(profile, labels));

	if (!name.size)
		name = workload_of(name_of_pod(profile, labels),
				   profile_string(profile, profile_info(profile)->host));
	if (!name.size && !labels->of[LABEL_UNIT] && !labels->of[LABEL_POD] &&
	    !container_is_id(text_of(profile, labels, LABEL_CONTAINER)) &&
	    !is_numbered(comm, labels))
		name = whole(comm);
	if (!name.size)
		name = name_of_process(profile, labels);
	return name.size ? name : whole(NO_SERVICE);
}

struct name name_of_service_in_first_release(const struct profile *profile,
					     const struct labels *labels)
{
	const char *container = text_of(profile, labels, LABEL_CONTAINER);
	uint32_t name = labels->of[LABEL_UNIT] ?: labels->of[LABEL_COMM];

	if (!labels->of[LABEL_UNIT] && *container)
		return (struct name){ container, strnlen(container, CONTAINER_SHOWN_DIGITS) };
	return whole(name ? profile_string(profile, name) : NO_SERVICE);
}

/* A pod whose name is not known has its uid in place of NAMESPACE/NAME. */
struct name name_of_namespace(const struct profile *profile, const struct labels *labels)
{
	const char *pod = text_of(profile, labels, LABEL_POD);

	return (struct name){ pod, strchr(pod, '/') ? strcspn(pod, "/") : 0 };
}

struct name name_of_pod(const struct profile *profile, const struct labels *labels)
{
	const char *slash = strchr(text_of(profile, labels, LABEL_POD), '/');

	return whole(slash ? slash + 1 : "");
}

struct name name_of_container_in_pod(const struct profile *profile, const struct labels *labels)
{
	return whole(text_of(profile, labels, LABEL_CONTAINER_NAME));
}

struct name name_of_container(const struct profile *profile, const struct labels *labels)
{
	const char *guest = text_of(profile, labels, LABEL_CONTAINER);

	if (container_is_id(guest) || is_one_of(guest, passing_guests))
		return name_of_container_in_pod(profile, labels);
	/* Nomad's allocation, and then its task. */
	return whole(fnmatch(UUID ".*", guest, 0) ? guest : guest + UUID_SIZE + 1);
}

struct name name_of_executable(const struct profile *profile, const struct labels *labels)
{
	struct name name = name_of_process(profile, labels);

	name.size = labels->of[LABEL_PROCESS] ? MIN(name.size, strcspn(name.text, " ")) : 0;
	return name;
}
