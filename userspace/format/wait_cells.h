/* What the tables of locks and of stalls share: their texts, known by ids. */
#pragma once

#include "base/intern.h"
#include "format/spelling.h"
#include "profile/wait_site.h"

/* A zeroed one is empty. A failure stays in the error of `text`. */
struct wait_cells {
	struct buffer text; /* the cell that is being spelled, and at the end the table */
	struct intern texts, sum_keys;
	ARRAY(uint64_t) sums;
};

/* Of the texts that one cell stands for, the one with the largest sum; in a tie, the first in the
 * alphabet. */
struct wait_leader {
	uint32_t text, count;
	uint64_t sum;
};

/* Takes what was spelled, or `otherwise` if that is nothing. */
uint32_t wait_cells_take(struct wait_cells *cells, const char *otherwise);
const char *wait_cells_text(const struct wait_cells *cells, uint32_t id);

/* As strcmp() does. */
int wait_cells_compare(const struct wait_cells *cells, uint32_t a, uint32_t b);

/* Spells that frame, if the stack is so deep. */
void wait_cells_spell(struct wait_cells *cells, struct wait_stack stack, size_t at, bool offsets);

/* `cell` is any number that tells this leader from the others. */
void wait_cells_count(struct wait_cells *cells, struct wait_leader *leader, uint32_t cell,
		      uint32_t text, uint64_t value);

void wait_cells_free(struct wait_cells *cells);
