/* Sums a range of a history. */
#pragma once

#include "store/store_scan.h"

struct store_result {
	struct profile *profile; /* without samples if nothing matched */
	ARRAY(struct timeline_point)
	timeline; /* of what the filter kept, in order of time; with `is_sum` its values mean
		     nothing */
	struct store_notes notes;
	unsigned __int128 time; /* private */
};

/* Errors, and warnings about damaged files, are logged. After an error the result is empty. */
int store_query_run(const struct store_query *query, struct store_result *result);

void store_result_free(struct store_result *result);
