/* A FILE on a descriptor whose reader may stall. */
#pragma once

#include <stdbool.h>

#include "format/format.h"

/*
 * Writes a profile, or with `before` a diff. It waits for the reader as long as that takes, unless
 * a blocked SIGINT or SIGTERM stays pending meanwhile: then it gives -EINTR. Logs nothing.
 */
int output_stream_write(int fd, const struct format *format, const struct format_options *options,
			const struct profile *before, const struct profile *profile);

/* Whether a blocked SIGINT or SIGTERM is pending. */
bool output_stream_interrupted(void);
