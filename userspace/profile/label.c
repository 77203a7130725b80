#include "profile/label.h"

#include <string.h>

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

static bool id_starts_so(const char *wanted, const char *id)
{
	return *id && text_starts_with(id, wanted);
}

const struct label_spec label_specs[LABEL_COUNT] = {
	[LABEL_COMM] = {
		.name = "comm",
		.heading = "COMM",
		.service_rank = 1,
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
		.service_rank = 3,
		.argument = "NAME",
		.help = "Keep the samples of this systemd unit.",
		.matches = unit_matches,
	},
	[LABEL_CONTAINER] = {
		.name = "container",
		.heading = "CONTAINER",
		.shown_size = 12,
		.service_rank = 2,
		.argument = "ID",
		.help = "Keep the samples of the container whose id starts so.",
		.matches = id_starts_so,
	},
};
