/*
 * Reads a pprof file: as one message, or a segment interval by interval. Calls return 0 or a
 * negative errno, and log nothing. After any error but -ENODATA, the decoder reads no further.
 */
#pragma once

#include "format/pprof_header.h"

struct pprof_decoder;

struct pprof_decoder *pprof_decoder_new(void);
void pprof_decoder_free(struct pprof_decoder *decoder);

/* Loads the next interval of a segment. -ENODATA: it is not whole, and `in` has not moved. */
int pprof_decoder_load_interval(struct pprof_decoder *decoder, struct reader *in);

/* Loads all of a file; of a segment, only the first interval, and `in` then holds the rest. */
int pprof_decoder_load_file(struct pprof_decoder *decoder, struct reader *in);

/* These are valid after a load. The time is that of what was loaded last. */
const struct pprof_header *pprof_decoder_header(const struct pprof_decoder *decoder);
void pprof_decoder_time(const struct pprof_decoder *decoder, uint64_t *start, uint64_t *duration);

/*
 * Gives all samples of what was loaded last, until the next call. Their stacks and strings are in
 * the decoder's profile; adding the samples to it is up to the caller.
 */
int pprof_decoder_samples(struct pprof_decoder *decoder, struct sample **samples, size_t *count);

/* NULL until samples were asked for. Its time spans the intervals that gave them. */
struct profile *pprof_decoder_profile(const struct pprof_decoder *decoder);

/* Hands that profile to the caller. Later samples go to a new one. */
struct profile *pprof_decoder_take_profile(struct pprof_decoder *decoder);

/* pprof_decoder_samples(), and adds them all. */
int pprof_decoder_add_samples(struct pprof_decoder *decoder);

/* Logs an error of the calls above for the file `name`, and returns it. */
int pprof_decoder_log_error(const struct pprof_decoder *decoder, int err, const char *name);

/*
 * For an error in a segment: logs damage as a warning, since all before it is good, and returns 0.
 * Logs and returns any other.
 */
int pprof_decoder_log_damage(const struct pprof_decoder *decoder, int err, const char *name);
