/* The labels of the samples that a filter has refused, to tell a user what there is instead. */
#pragma once

#include "base/buffer.h"
#include "base/intern.h"
#include "base/table.h"
#include "profile/filter.h"

/* A zeroed one is empty. */
struct census {
	struct census_label {
		struct intern values;
		ARRAY(uint64_t) counts; /* the samples' values, plus one */
		bool has_match;
	} of[LABEL_COUNT];
	bool is_closed; /* a sample has been kept, so there is no more need */
	struct table pids; /* which have had a kept sample, and which a crowd */
	bool has_refused_crowd; /* a sample of merged threads, which may hold a wanted one */
};

/* With no memory, the list is only shorter. */
void census_add(struct census *census, const struct filter *filter, const struct profile *profile,
		const struct labels *labels, uint64_t count);

/* Follows it for a sample that the filter has kept. */
void census_add_kept(struct census *census, const struct filter *filter,
		     const struct profile *profile, const struct labels *labels);

/* Appends "; there is --unit 'a', 'b'" for each filter that has matched nothing. */
void census_describe(struct census *census, const struct filter *filter, struct buffer *out);

void census_free(struct census *census);
