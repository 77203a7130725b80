#include "profile/label.h"

#include <string.h>

#include "base/container_id.h"
#include "base/text.h"

/* People copy "Worker_1" from a flame graph, and type names longer than the kernel keeps. */
static bool comm_matches(const char *wanted, const char *comm)
{
	size_t i = 0;

	for (; comm[i]; i++)
		if (wanted[i] != comm[i] && !(wanted[i] == '_' && comm[i] == ' ') &&
		    !(wanted[i] == ':' && comm[i] == ';'))
			return false;
	return !wanted[i] || i == COMM_MAX_LENGTH;
}

/* ".service" may be left out. */
static bool unit_matches(const char *wanted, const char *unit)
{
	const char *rest;

	if (!text_starts_with(unit, wanted))
		return false;
	rest = unit + strlen(wanted);
	return !*rest || strcmp(rest, ".service") == 0;
}

/* Part of an id will do, also of Nomad's. But the guest web1 is not web10. */
static bool container_matches(const char *wanted, const char *container)
{
	return text_starts_with(container, wanted) &&
	       (container_is_id(container) ||
		(strspn(container, "0123456789abcdef-") == 36 && container[36] == '.'));
}

/* Either word will do. */
static bool process_matches(const char *wanted, const char *process)
{
	size_t first = strcspn(process, " ");

	return process[first] && (!strcmp(wanted, process + first + 1) ||
				  (!strncmp(wanted, process, first) && !wanted[first]));
}

/* The namespace may be left out. */
static bool pod_matches(const char *wanted, const char *pod)
{
	return !strcmp(wanted, text_basename(pod));
}

const struct label_spec label_specs[LABEL_COUNT] = {
	[LABEL_COMM] = {
		.name = "comm",
		.heading = "COMM",
		.argument = "NAME",
		.help = "Keep the samples of threads with this name, of which the kernel keeps 15 bytes.",
		.matches = comm_matches,
	},
	[LABEL_PID] = {
		.name = "pid",
		.heading = "PROCESS",
		.is_number = true,
		.letter = 'p',
		.argument = "PID[,PID...]",
		.help = "Keep the samples of these processes. Repeatable.",
	},
	[LABEL_UNIT] = {
		.name = "unit",
		.heading = "UNIT",
		.argument = "NAME",
		.help = "Keep the samples of this systemd unit. One inside a container is CONTAINER/NAME.",
		.matches = unit_matches,
	},
	[LABEL_CONTAINER] = {
		.name = "container",
		.heading = "CONTAINER",
		.argument = "ID",
		.help = "Keep the samples of the container whose id starts so, or of the guest with this name.",
		.matches = container_matches,
	},
	[LABEL_PROCESS] = {
		.name = "process",
		.heading = "PROGRAM",
		.argument = "NAME",
		.help = "Keep the samples of this program, such as nginx or 'python3 app.py'. Either word will do.",
		.matches = process_matches,
	},
	[LABEL_THREAD] = {
		.name = "thread",
		.heading = "THREAD",
		.is_number = true,
		.option = "tid",
		.argument = "TID[,TID...]",
		.help = "Keep the samples of these threads. Repeatable.",
	},
	[LABEL_POD] = {
		.name = "pod",
		.heading = "POD",
		.argument = "NAME",
		.help = "Keep the samples of this Kubernetes pod, as NAMESPACE/NAME or NAME.",
		.matches = pod_matches,
	},
	[LABEL_WAIT] = { .name = "wait" },
	[LABEL_CONTAINER_NAME] = { .name = "container_name" },
};

size_t label_shown_size(enum label label, const char *value)
{
	return label == LABEL_CONTAINER ? container_shown_size(value) : strlen(value);
}
