/*
 * The place that -o names: standard output, a file, a device or FIFO, or a series of files.
 * Functions return 0, -EPIPE (silently) if the reader has gone, or a negative errno that was
 * logged.
 */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "output/formats.h"

struct output_sink;

/* `path` is "-" for standard output. Finds out now if it can't be written, and changes no file. */
int output_sink_open(const char *path, const struct format *format, struct output_sink **sink);

/* Whether it can be written more than once. */
bool output_sink_takes_intervals(const struct output_sink *sink);

/* The descriptor whose reader may go away, or -1. */
int output_sink_pipe(const struct output_sink *sink);

/* Writes a profile, or with `before` a diff. A file appears with the first one whole in it. */
int output_sink_write(struct output_sink *sink, const struct format_options *options,
		      const struct profile *before, const struct profile *profile);

/* Writes text that was made from the profile, in the same way. */
int output_sink_write_text(struct output_sink *sink, const struct profile *profile,
			   const struct buffer *text);

/* Takes NULL. */
void output_sink_close(struct output_sink *sink);
