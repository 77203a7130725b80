/* Reads a range of a history for a page: with the times of its samples, and what was unusual. */
#pragma once

#include "format/page/history.h"
#include "store/store_query.h"

/* Errors are logged. Free both in any case, and the result first. */
int page_source_read(const struct store_query *query, struct page_history *history,
		     struct store_result *result);

void page_source_free(struct page_history *history);
