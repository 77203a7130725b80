/* What every writer of a format is told, beside the profile. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "profile/filter.h"

/* The root frame of each stack; in a table of locks, the column that is kept. */
enum format_group {
	GROUP_DEFAULT, /* the comm; stacks of other tools that have none get no root frame */
	GROUP_LABEL, /* plus an enum label */
	GROUP_SITE = GROUP_LABEL + LABEL_PUBLIC_COUNT,
	GROUP_OBJECT,
};

/* The label that was asked for, or NULL. */
static inline const struct label_spec *group_label(enum format_group by)
{
	return by >= GROUP_LABEL && by < GROUP_SITE ? &label_specs[by - GROUP_LABEL] : NULL;
}

static inline bool group_is_of_locks(enum format_group by)
{
	return by == GROUP_SITE || by == GROUP_OBJECT;
}

/* As --by takes it; NULL for the default, and past the last. */
static inline const char *group_name(enum format_group by)
{
	if (group_is_of_locks(by))
		return by == GROUP_SITE ? "site" : "object";
	return group_label(by) ? group_label(by)->name : NULL;
}

enum format_frames {
	FRAMES_DEFAULT, /* all, but in a format that can switch between the two */
	FRAMES_ALL,
	FRAMES_PROGRAM,
};

struct format_options {
	enum format_group by;
	enum format_frames frames;
	bool no_offsets;
	bool json; /* a table is written for scripts */
	bool absolute; /* a diff compares loads in place of shares */
	const struct filter *filter; /* that chose the samples; may be NULL */
	bool stalls; /* the profile has nothing else, and its table goes by the program's calls */
	int terminal_rows; /* 0 unless the output is one */
	uint64_t limit; /* of a table's rows; 0 for none */
	const struct timed_samples *timed; /* of the profile, for a page; may be NULL */
	const char *focus, *search; /* that a page opens with; may be NULL */
	bool is_inverted; /* it opens with the callees first */
	const struct page_history *history; /* that it was read from; may be NULL */
};
