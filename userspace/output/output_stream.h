/* A FILE on a descriptor whose reader may stall. */
#pragma once

#include "base/buffer.h"
#include "output/formats.h"

/* Writes a profile, or with `before` a diff. Waits as stall_await_reader() does. Logs nothing. */
int output_stream_write(int fd, const struct format *format, const struct format_options *options,
			const struct profile *before, const struct profile *profile);

int output_stream_write_text(int fd, const struct buffer *text);
