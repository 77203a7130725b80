/* Gives ids to the strings, mappings, functions and locations of a pprof file being written. */
#pragma once

#include "base/table.h"
#include "format/pprof/gzip.h"
#include "profile/profile.h"

struct pprof_section {
	struct buffer fresh; /* the entries that are not written yet, encoded */
	struct buffer column; /* a varint for each of them, if compact */
	uint64_t count;
};

/* A zeroed one is empty. A failed allocation is reported by the writer that it is flushed to. */
struct pprof_dictionary {
	struct table ids; /* by a hash of the entry, so that no name stays in memory */
	struct pprof_section strings, mappings, functions, locations;
	struct buffer entry, location, message;

	/* Offsets and functions' addresses go in columns, which pack better, and imply the rest. */
	bool compact;
	uint64_t last_address;
};

uint64_t pprof_dictionary_string(struct pprof_dictionary *dictionary, const char *text);

/* How many of a stack's next frames make one location: inlined ones, and their caller. */
size_t pprof_location_size(const struct profile *profile, const uint32_t *frames, size_t left);

uint64_t pprof_dictionary_location(struct pprof_dictionary *dictionary,
				   const struct profile *profile, const uint32_t *frames,
				   size_t count);

/* Writes the entries that are new since the last call. */
void pprof_dictionary_flush(struct pprof_dictionary *dictionary, struct gzip_writer *writer);

void pprof_dictionary_free(struct pprof_dictionary *dictionary);
