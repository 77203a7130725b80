/* What a sample tells besides its stack. One table drives --by, the filters and pprof. */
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
	LABEL_PROCESS,
	LABEL_THREAD,
	LABEL_POD,
	LABEL_PUBLIC_COUNT, /* those that --by and the filters take */

	LABEL_WAIT = LABEL_PUBLIC_COUNT, /* what a wait is for, where its stack does not show it */
	LABEL_CONTAINER_NAME, /* in its pod */
	LABEL_COUNT,
};

/* In place of a number: any of several, which are no longer told apart. */
#define LABEL_MERGED UINT32_MAX

/* Each is a string of the profile, or the number itself. 0 stands for none. */
struct labels {
	uint32_t of[LABEL_COUNT];
};

struct label_spec {
	const char *name; /* for --by, and in pprof */
	const char *heading; /* of its column in a table */
	bool is_number; /* an id like a pid: its root frame is "COMM-ID", its filter a list */

	/* The option that filters by it. */
	const char *option; /* if it has another name */
	char letter;
	const char *argument, *help;
	bool (*matches)(const char *wanted, const char *value); /* beside equal text; or NULL */
};

extern const struct label_spec label_specs[LABEL_COUNT];

static inline const char *label_option(enum label label)
{
	return label_specs[label].option ?: label_specs[label].name;
}

/* The comm stands in for the process in an older history, in text, and where that had no name. */
static inline uint32_t labels_get(const struct labels *labels, enum label label)
{
	return labels->of[label == LABEL_PROCESS && !labels->of[label] ? LABEL_COMM : label];
}

/* Makes the labels the same whatever this one was. */
static inline void labels_merge(struct labels *labels, enum label label)
{
	labels->of[label] = labels->of[label] && label_specs[label].is_number ? LABEL_MERGED : 0;
	if (label == LABEL_CONTAINER)
		labels->of[LABEL_CONTAINER_NAME] = 0;
}

/* The number, or 0 if there is no single one. */
static inline uint32_t labels_number(const struct labels *labels, enum label label)
{
	return labels->of[label] == LABEL_MERGED ? 0 : labels->of[label];
}

/* How many bytes of a value root frames keep. */
size_t label_shown_size(enum label label, const char *value);
