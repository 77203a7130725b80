/* What a page tells of the history that it was made from. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

#define PAGE_MARKS 20

struct page_history {
	char *dir; /* as a shell finds it from any folder; NULL for the default */
	struct buffer naming; /* the options that have named its frames, as they are typed */
	struct buffer losses; /* the detail that it has given up, to follow "has lost" */

	/* The periods that explain finds, the largest first. */
	uint64_t periods[PAGE_MARKS][2];
	struct page_mark {
		double load;
		struct buffer process, function;
	} marks[PAGE_MARKS];
	size_t mark_count;
};
