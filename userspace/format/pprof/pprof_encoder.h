/* Writes profiles as gzip members that together are one pprof file. */
#pragma once

#include "format/pprof/pprof_dictionary.h"

/* A zeroed one writes a file of one profile. Set `is_segment` to write a member per interval. */
struct pprof_encoder {
	bool is_segment;
	bool adds_nanoseconds; /* to a wait, as a third value */
	uint64_t time_shift; /* added to the time of the file */
	struct pprof_dictionary dictionary;
	uint64_t start, end; /* of all that was written */
	uint64_t unpacked; /* bytes written, before packing */
};

/* Returns 0 or a negative errno, after which the encoder is only fit to be freed. */
int pprof_encoder_write(struct pprof_encoder *encoder, FILE *out, const struct profile *profile);

/* The same, of these samples in place of the profile's own, into an empty buffer. */
int pprof_encoder_pack(struct pprof_encoder *encoder, struct buffer *out,
		       const struct profile *profile, const struct sample *samples, size_t count);

/* Leaves it zeroed. */
void pprof_encoder_free(struct pprof_encoder *encoder);
