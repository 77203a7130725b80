/* The waits for locks by object, call site and holder. */
#pragma once

#include "format/side.h"
#include "format/wait_cells.h"

/* Ids of spelled texts. */
struct lock_place {
	uint32_t object, site, group;
};

enum lock_blame {
	BLAME_NONE, /* nobody is known to have released the lock */
	BLAME_PASSED_ON, /* it has only had its turn */
	BLAME_HELD,
};

struct lock_row {
	struct lock_place place; /* of those that were merged, the first in the alphabet */
	size_t place_count;
	struct wait_leader holder;
	enum lock_blame blame;
	bool has_other_holders;
	uint32_t family; /* is the same in rows that differ only in their holder */
	enum lock_kind kind;
	uint64_t values[SIDE_COUNT], waits;
};

struct lock_rows {
	struct wait_cells cells;
	ARRAY(struct lock_row) all; /* in no order. There are no more families than rows. */
	bool has_holders;
};

/* Fills zeroed rows. SIDE_BEFORE is NULL but in a diff. Returns 0 or -ENOMEM. */
int lock_rows_count(struct lock_rows *rows, const struct profile *const profiles[SIDE_COUNT],
		    const struct format_options *options);

/* Orders by the texts. */
int lock_rows_compare_places(const struct lock_rows *rows, const struct lock_place *a,
			     const struct lock_place *b);

void lock_rows_free(struct lock_rows *rows);
