/* The samples of a page: its stacks, and where it has a timeline their times, within 10 MB. */
#pragma once

#include "base/buffer.h"
#include "format/format.h"

/* Appends members to the page's data. `before` is NULL but in a diff. Returns 0 or -ENOMEM. */
int page_samples_write(struct buffer *out, const struct profile *before,
		       const struct profile *after, const struct format_options *options);
