/*
 * Reads a pprof file: as one message, or a segment interval by interval. Calls return 0 or a
 * negative errno, and log nothing. After any error but -ENODATA, the decoder reads no further.
 */
#pragma once

#include "format/pprof/pprof_header.h"
#include "profile/matcher.h"

struct pprof_decoder;

struct pprof_decoder *pprof_decoder_new(void);
void pprof_decoder_free(struct pprof_decoder *decoder);

/* Call it before the first load. */
void pprof_decoder_want(struct pprof_decoder *decoder, struct pprof_wish wish);

/* Loads the next interval of a segment. -ENODATA: it is not whole, and `in` has not moved. */
int pprof_decoder_load_interval(struct pprof_decoder *decoder, struct reader *in);

/* Loads all of a file; of a segment, only the first interval, and `in` then holds the rest. */
int pprof_decoder_load_file(struct pprof_decoder *decoder, struct reader *in);

/* These are valid after a load. The time is that of what was loaded last. */
const struct pprof_header *pprof_decoder_header(const struct pprof_decoder *decoder);
void pprof_decoder_time(const struct pprof_decoder *decoder, uint64_t *start, uint64_t *duration);

/*
 * Gives what was loaded last, with ids of the profile, and the samples that its matcher keeps.
 * They are not added to that profile. Ask for the same detail each time.
 */
int pprof_decoder_read(struct pprof_decoder *decoder, struct profile *profile,
		       struct matcher *matcher, enum profile_detail detail,
		       struct profile_interval *interval);

/* Adds all its samples to a profile of the decoder's own. If one is damaged, none is added. */
int pprof_decoder_add_samples(struct pprof_decoder *decoder);

/* Hands that profile to the caller. Later samples go to a new one. */
struct profile *pprof_decoder_take_profile(struct pprof_decoder *decoder);

/* How many bytes of the file come before what was loaded last. */
uint64_t pprof_decoder_good_size(const struct pprof_decoder *decoder);

/* Logs an error of the calls above for the file `name`, and returns it. */
int pprof_decoder_log_error(const struct pprof_decoder *decoder, int err, const char *name);

/* Whether an error lies in the content. Any other, such as -ENOMEM or -EIO, may pass. */
bool pprof_decoder_is_damage(int err);

/*
 * For an error in a segment: logs damage as a warning, since all before it is good, and returns 0.
 * Logs and returns any other.
 */
int pprof_decoder_log_damage(const struct pprof_decoder *decoder, int err, const char *name);

/* That warning. */
void pprof_decoder_warn_of_damage(int err, const char *name, uint64_t good_size);
