/* What the tables of functions, stalls and locks share, as text and as JSON. */
#pragma once

#include "base/buffer.h"
#include "format/comparison.h"
#include "format/format.h"

/* Takes a row's name and its own time. Returns 0, or a negative errno that ends the visit. */
typedef int listing_visitor(void *context, const char *name, const uint64_t values[SIDE_COUNT]);

struct listing {
	const struct profile *profiles[SIDE_COUNT]; /* SIDE_BEFORE is NULL but in a diff */
	const struct format_options *options;
	struct comparison comparison; /* with --absolute */

	/* The rows go to one of these. */
	FILE *out;
	listing_visitor *visit;
	void *context;
};

/* In percent of the side's total. */
double listing_share(const struct listing *listing, const uint64_t values[SIDE_COUNT],
		     enum side side);

/* With --absolute, the order of rows: the largest change beyond noise first. Else 0. */
int listing_compare(const struct listing *listing, const uint64_t a[SIDE_COUNT],
		    const uint64_t b[SIDE_COUNT]);

enum listing_kind {
	LISTING_FUNCTIONS,
	LISTING_STALLS,
	LISTING_LOCKS,
};

/* How many rows are shown at most. */
size_t listing_most_rows(const struct listing *listing);

/* Appends what comes before the headings or the rows. Returns how many rows are to follow. */
size_t listing_begin(const struct listing *listing, struct buffer *text, enum listing_kind kind,
		     size_t count);

/* Chooses the headings of the cells that tell of a wait's time. */
const char *listing_headings(const struct listing *listing, const char *of_one,
			     const char *of_diff);

/* The three cells of --absolute, with tabs between them: the change, before and after. */
void listing_append_change(const struct listing *listing, struct buffer *text,
			   const uint64_t values[SIDE_COUNT]);

/* The members of a JSON row that tell of one of its values. Their keys start with `name`. */
void listing_append_members(const struct listing *listing, struct buffer *text, const char *name,
			    const uint64_t values[SIDE_COUNT]);

/* Ends the text and writes it, as columns_print() takes it. Returns 0 or a negative errno. */
int listing_end(const struct listing *listing, struct buffer *text, size_t omitted,
		const char *alignment);
