/* Saved profiles: pprof, or folded, bpftrace or perf text, told apart by content, gzipped or not.
 */
#pragma once

#include <stdbool.h>

#include "profile/profile.h"

struct input_options {
	enum profile_mode mode; /* of text, which does not say; a pprof file has its own */
	bool no_offsets; /* also drops the "+N" that names in folded text may end in */
	const char *sample_type; /* which values to take from a file that has several; or NULL */
	const struct profile_info *like; /* or else like these, of an earlier file; or NULL */
};

/*
 * Reads `fd` to its end and makes a new profile of it, which may be empty. On failure, logs one
 * line with `name`, and the line number where there is one, and returns a negative errno.
 */
int input_read(int fd, const char *name, const struct input_options *options,
	       struct profile **profile);

/* The same for a whole file in memory. */
int input_parse(const void *data, size_t size, const char *name,
		const struct input_options *options, struct profile **profile);
