/* The output formats, by name and by file ending. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "profile/profile.h"

/* The root frame of each stack; in a table of locks, the column that is kept. */
enum format_group {
	GROUP_DEFAULT, /* the comm; stacks of other tools that have none get no root frame */
	GROUP_COMM,
	GROUP_PID,
	GROUP_UNIT,
	GROUP_CONTAINER,
	GROUP_SITE,
	GROUP_OBJECT,
};

/* The value of one interval of a history. */
struct timeline_point {
	uint64_t start, duration, value;
};

struct format_options {
	enum format_group by;
	bool no_offsets;
	const struct timeline_point *timeline; /* in order of time; may be NULL */
	size_t timeline_count;
};

struct format {
	const char *name;
	const char *endings[2];
	bool binary; /* not for a terminal */
	bool streams; /* intervals may follow each other in one output */

	/* These return 0 or a negative errno, and log nothing. write_diff may be NULL. */
	int (*write)(FILE *out, const struct profile *profile,
		     const struct format_options *options);
	int (*write_diff)(FILE *out, const struct profile *before, const struct profile *after,
			  const struct format_options *options);
};

/* The formats in turn, the default first, then NULL. */
const struct format *format_at(size_t index);

/* NULL if there is none. */
const struct format *format_by_name(const char *name);
const struct format *format_by_ending(const char *path);
