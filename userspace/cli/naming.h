/* The options that name frames while a profile is read. */
#pragma once

#include "base/buffer.h"
#include "base/options/option.h"
#include "profile/renaming.h"

/* Zero it, and parse naming_options into it. */
struct naming {
	struct option_list folders;
	bool debuginfod, lines;
	struct renamer *renamer; /* NULL if there is nowhere to look */
};

extern const struct option_spec naming_options[];

/* The part of them that a live run has no options for. */
#define NAMING_FOLDER_OPTIONS (naming_options + 2)

/* Returns 0, or the exit status after a logged error. */
int naming_open(struct naming *naming);

/* Appends the options as they would be typed. */
void naming_append_options(struct buffer *out, const struct naming *naming);

void naming_close(struct naming *naming);
