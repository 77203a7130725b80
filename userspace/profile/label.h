/* What a sample tells besides its stack. One table drives --by, the filters, pprof and push. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What the kernel keeps of a thread's name. */
#define COMM_MAX_LENGTH 15

enum label {
	LABEL_COMM,
	LABEL_PID,
	LABEL_UNIT,
	LABEL_CONTAINER,
	LABEL_COUNT,
};

/* Each is a string of the profile, or the number itself. 0 stands for none. */
struct labels {
	uint32_t of[LABEL_COUNT];
};

struct label_spec {
	const char *name; /* for --by, of the option that filters by it, and in pprof */
	const char *heading; /* of its column in a table */
	bool is_number; /* an id like a pid: its root frame is "COMM-ID", its filter a list */
	size_t shown_size; /* root frames and service names keep this many bytes; 0 for all */
	unsigned int service_rank; /* a sample's highest above 0 names its service in Pyroscope */

	/* The option that filters by it. */
	char letter;
	const char *argument, *help;
	bool (*matches)(const char *wanted, const char *value); /* beside equal text; or NULL */
};

extern const struct label_spec label_specs[LABEL_COUNT];
