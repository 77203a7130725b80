/* Gives stored samples the names and lines that were not to be had when they were taken. */
#pragma once

#include "base/table.h"
#include "profile/matcher.h"

/* What the address of a frame is. */
enum address_kind {
	ADDRESS_RUNNING,
	ADDRESS_RETURN, /* from a call or a system call */
	ADDRESS_VAGUE, /* one of those, or the start of the function: its stack has no offsets */
};

/* Knows the code of files. It is asked about native frames that have a path. */
struct renamer {
	bool adds_lines;

	/* Starts what name() will need. await() returns when all of that is done. */
	void (*prepare)(struct renamer *renamer, const struct profile *profile,
			const struct frame *frame, enum address_kind kind);
	void (*await)(struct renamer *renamer);

	/* Fills in what takes the frame's place, innermost first. Returns how many; 0 keeps it. */
	size_t (*name)(struct renamer *renamer, struct profile *profile, const struct frame *frame,
		       enum address_kind kind, uint32_t ids[MAX_INLINE_DEPTH]);
};

/* The work on one profile, in which the old frames stay behind unused. */
struct renaming {
	struct filter first; /* for the caller to apply before: the part that needs no names */

	/* Private. */
	struct renamer *renamer;
	struct profile *profile;
	enum profile_detail detail;
	struct filter last;
	struct matcher matcher;
	struct table stacks, frames; /* by what is old: the new stack plus one */
	ARRAY(uint64_t) wanted; /* keys of frames */
	ARRAY(uint32_t) stack;
	ARRAY(struct sample) samples;
};

/* `filter` may be NULL. Samples come in with DETAIL_OFFSETS, and go out with `detail`. */
void renaming_start(struct renaming *renaming, struct renamer *renamer, struct profile *profile,
		    const struct filter *filter, enum profile_detail detail);

/* Puts in the place of the samples those that the filter keeps by their new names. 0 or -ENOMEM. */
int renaming_apply(struct renaming *renaming, struct profile_interval *interval);

void renaming_end(struct renaming *renaming);

/* As profile_merge(). */
int renaming_merge(struct profile *into, const struct profile *from, const struct filter *filter,
		   struct renamer *renamer);
