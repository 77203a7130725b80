/* Reads a range of a history, which may be written meanwhile, from the quickest files that can
 * answer. */
#pragma once

#include "profile/renaming.h"
#include "store/reading.h"
#include "store/segment.h"

#define STORE_DEFAULT_DIR "/var/lib/cprof"

struct store_query {
	const char *dir;
	enum profile_mode mode;
	uint64_t since, until; /* as in a reading */
	const struct filter *filter; /* or NULL */
	enum profile_detail detail;
	bool is_quiet; /* about damage, of which an earlier scan has told */
	bool is_sum; /* so an interval may get the samples of later ones */
	struct renamer *renamer; /* or NULL; the filter goes by its names */
};

/* What a scan has met. A zeroed one has met nothing. */
struct store_notes {
	bool has_earlier; /* the history has a segment that starts before the range */

	/* The time that overlaps the range and has only a summary left, and the coarsest level. */
	uint64_t coarse_start, coarse_end;
	unsigned int coarse_level;
	uint64_t folded_end; /* up to when rare stacks have lost frames */
	bool was_widened; /* the range lay within a step of that time, so it took the whole step */
};

/*
 * Hands the intervals to `take`, as a reading does; it may fail with -ENOMEM or -EOVERFLOW. It
 * keeps the summaries that it has to make, if it may write to the folder. Errors, and warnings
 * about damaged files, are logged.
 */
int store_scan(const struct store_query *query, struct profile *profile,
	       int (*take)(void *context, const struct profile_interval *interval), void *context,
	       struct store_notes *notes);

/* Says what detail the range has lost, if any. */
void store_scan_tell_losses(const struct store_query *query, const struct store_notes *notes);

/* The time that a history holds in one mode. Gives -ENODATA for none; other errors are logged. */
int store_scan_span(const char *dir, enum profile_mode mode, uint64_t *start, uint64_t *end);
