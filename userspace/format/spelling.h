/* How frames and root frames are written. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "format/format.h"

#define SPELLING_INLINED "[inlined] "
#define SPELLING_NONE "[none]"

enum escaping {
	ESCAPE_FLAMEGRAPH, /* so that FlameGraph's scripts read it as one name */
	ESCAPE_TERMINAL, /* control characters and invalid UTF-8 */
	ESCAPE_UTF8, /* invalid UTF-8 alone */
};

struct spelling {
	enum escaping escaping;
	bool offsets;
	enum format_group by;
};

void spelling_append_name(struct buffer *out, const char *name, enum escaping escaping);

void spelling_append_frame(struct buffer *out, const struct profile *profile,
			   const struct frame *frame, const struct spelling *spelling);

/* What a marker such as "[lock NAME]" has after that prefix, for a terminal; else nothing. */
void spelling_append_inside(struct buffer *out, const char *marker, const char *prefix);

/* Appends nothing if the sample has no root frame. */
void spelling_append_root(struct buffer *out, const struct profile *profile,
			  const struct sample *sample, const struct spelling *spelling);
