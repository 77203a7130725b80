/* pprof files: cprof's own, segments of a history, and those of other tools. */
#pragma once

#include "format/format.h"

/* Writes one gzip member. Returns 0 or a negative errno, and logs nothing. Takes NULL options. */
int pprof_write(FILE *out, const struct profile *profile, const struct format_options *options);

/* Whether a whole file is gzip or protobuf, rather than text. */
bool pprof_recognize(const void *data, size_t size);

/* Which values to read. With a zeroed one, the reader chooses. */
struct pprof_wish {
	const char *type; /* the name of a sample type, which the file must have */
	const struct profile_info *like; /* of a profile that this one is to be put beside */
};

/*
 * Reads a whole file, packed or not, into a new profile; the file tells the mode. A damaged segment
 * gives what stands before the damage, and a warning. Errors are logged, under `name`.
 */
int pprof_read_type(const void *data, size_t size, const char *name, struct pprof_wish wish,
		    struct profile **profile);

static inline int pprof_read(const void *data, size_t size, const char *name,
			     struct profile **profile)
{
	return pprof_read_type(data, size, name, (struct pprof_wish){ 0 }, profile);
}
