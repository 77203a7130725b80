/* Names the frames of a trace's interpreter, and lists where they go among the native ones. */
#pragma once

#include "base/intern.h"
#include "resolve/symbolizer.h"

struct insertion {
	uint32_t
		depth; /* the native frame that calls it, or the number of those if none is known */
	uint32_t frame; /* in the profile */
};

/* Set the first three members in a zeroed one. */
struct interleaver {
	struct profile *profile;
	struct quality *quality;
	const struct symbolizer *symbolizer;

	struct intern keys;
	ARRAY(uint32_t) frames; /* by the id of their key */

	ARRAY(struct native_role) roles; /* the caller's to fill, for each frame of the trace */
	ARRAY(struct insertion) insertions; /* leaf first */
	const struct runtime *runtime; /* whose frames those are */
	enum runtime_fault fault; /* the first reason why some are missing or unnamed */
};

/* These three add an insertion, and return 0 or -ENOMEM. The first two count it with that value. */
int interleaver_add(struct interleaver *interleaver, const struct trace *trace, size_t depth,
		    const struct runtime_place *place, uint64_t value);
int interleaver_add_missing(struct interleaver *interleaver, size_t depth, enum runtime_fault fault,
			    uint64_t value);
int interleaver_mark_too_deep(struct interleaver *interleaver, const struct trace *trace,
			      size_t depth);

void interleaver_free(struct interleaver *interleaver);
