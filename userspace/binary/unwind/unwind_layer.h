/*
 * The rows and entries that one source gives, until they are merged into the table. Addresses are
 * the file's own. A failed allocation is kept and reported by the merge, so a source checks once.
 */
#pragma once

#include "binary/unwind/unwind_table.h"

#define UNWIND_RECENT_RULES 1024

struct unwind_layer {
	struct unwind_table *table;
	unwind_rows rows;
	unwind_entries entries;
	int error;
	uint16_t recent[UNWIND_RECENT_RULES]; /* rules' numbers, by a hash that costs little */
};

/* The rule at a function's first instruction. */
struct unwind_rule unwind_rule_at_entry(void);

/* The rule's number in the table. */
uint32_t unwind_layer_intern(struct unwind_layer *layer, const struct unwind_rule *rule);

/* Gives a range a rule. Ranges come in ascending order: what overlaps an earlier one is cut off. */
void unwind_layer_add(struct unwind_layer *layer, uint64_t start, uint64_t end,
		      const struct unwind_rule *rule);

/* Entries come in any order. */
void unwind_layer_add_entry(struct unwind_layer *layer, uint64_t start, uint64_t end);

/*
 * Both free the layer, and return 0 or -ENOMEM. The first takes its rows where the table has none,
 * and notes the source if there were any. The second takes them all.
 */
int unwind_layer_fill_gaps(struct unwind_layer *layer, enum unwind_source source);
int unwind_layer_override(struct unwind_layer *layer);
