/* The output formats, by name and by file ending. */
#pragma once

#include "format/format.h"

struct format {
	const char *name;
	const char *endings[3];
	bool binary; /* not for a terminal */
	bool streams; /* intervals may follow each other in one output */
	bool is_table; /* it has rows, in place of stacks */
	bool switches_frames; /* it holds both views of --frames */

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
