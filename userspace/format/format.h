/* What every writer of a format is told, beside the profile. */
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

struct format_options {
	enum format_group by;
	bool no_offsets;
	const struct timeline_point *timeline; /* in order of time; may be NULL */
	size_t timeline_count;
};
