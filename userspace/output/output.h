/* Where finished intervals go: a stream, files, a history. Other threads do the writing. */
#pragma once

#include <stdint.h>

#include "output/formats.h"
#include "profile/filter.h"
#include "store/store_writer.h"

struct output;

struct output_config {
	const char *path; /* "-" for standard output, NULL for none; may hold strftime codes */
	const struct format *format;
	struct format_options options;
	const struct filter *filter; /* of what goes to `path`; or NULL */
	mode_set modes; /* only a history takes several */
	const char *store_dir; /* or NULL */
	struct retention_bounds retain;
};

struct output_counts {
	uint64_t unstored_intervals, unstored_value; /* that the history could not take */
	uint64_t stored_bytes;
	struct store_state history;
};

/* Fails, with a logged error, if something can't be written. Leaves an existing file as it is. */
int output_open(const struct output_config *config, struct output **output);

/* Takes the profile, and never blocks: behind a reader that stalls, intervals are merged. */
void output_submit(struct output *output, struct profile *profile);

/* Becomes readable when output has failed for good, or its reader has gone. */
int output_failure_fd(const struct output *output);

void output_counts(struct output *output, struct output_counts counts[PROFILE_MODE_COUNT]);

/*
 * Writes what is left, and frees the output; `counts` may be NULL. Returns 0, -EPIPE (silently)
 * if the reader has gone, or another negative errno that was logged.
 */
int output_close(struct output *output, struct output_counts counts[PROFILE_MODE_COUNT]);
