/* How a profile is shown: the options that record, report and diff share. */
#pragma once

#include "base/options/option.h"
#include "output/formats.h"

struct view {
	const char *path;
	int format_index, by_index, frames_index; /* valid if the option was given */
	mode_set modes;
	bool no_offsets, wakers;

	/* Set by view_settle(). */
	enum profile_mode mode; /* the first */
	const struct format *format;
	struct format_options options;
};

extern const struct option_spec view_options[];
extern const struct option_spec view_mode_options[]; /* for a command that takes no others */

/* The choices of --by where it takes only labels. */
const char *view_label_name(size_t index);

/* The choices of --frames, in the order of enum format_frames from FRAMES_ALL on. */
const char *view_frames_name(size_t index);

/* Lists the labels in the help of --by. Call it before any command is parsed. */
void view_options_init(void);

/* Chooses the mode, and the format: that of -f, else of the file's ending, else `fallback`. */
void view_settle(struct view *view, const struct option_result *given, bool stalls,
		 const struct format *fallback);

/* Whether the options suit the format, and a profile of this mode. Returns 0 or, logged,
 * EXIT_USAGE. */
int view_check(const struct view *view, enum profile_mode mode);
