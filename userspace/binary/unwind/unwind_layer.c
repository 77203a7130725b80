#include "binary/unwind/unwind_layer.h"

#include <errno.h>
#include <string.h>

#include "base/macros.h"

struct unwind_rule unwind_rule_at_entry(void)
{
	struct unwind_rule rule = { .kind = UNWIND_OFFSET, .cfa_reg = UNWIND_REG_SP };

#ifdef UNWIND_X86_64
	rule.cfa_offset = 8;
	rule.ra_place = UNWIND_AT_CFA;
	rule.ra_offset = -8;
#endif
	return rule;
}

uint32_t unwind_layer_intern(struct unwind_layer *layer, const struct unwind_rule *rule)
{
	uint32_t hash = (uint32_t)rule->cfa_offset * 0x9e3779b1 +
			(uint32_t)rule->fp_offset * 0x85ebca6b +
			(uint32_t)rule->bx_offset * 0xc2b2ae35 + rule->cfa_reg * 0x27d4eb2fU;
	uint16_t *recent = &layer->recent[(hash >> 20) % UNWIND_RECENT_RULES];
	uint32_t id = *recent;

	if (!memcmp(intern_data(&layer->table->rules, id), rule, sizeof(*rule)))
		return id;
	if (intern_add(&layer->table->rules, rule, sizeof(*rule), &id) < 0)
		layer->error = -ENOMEM;
	*recent = id <= UINT16_MAX ? id : 0;
	return id;
}

static bool is_in_reach(const struct unwind_table *table, uint64_t start, uint64_t end)
{
	return start >= table->base && start < end && end - table->base <= UINT32_MAX;
}

static void add_range(struct unwind_layer *layer, uint64_t start, uint64_t end, uint32_t rule)
{
	unwind_rows *rows = &layer->rows;

	if (!rule || !is_in_reach(layer->table, start, end))
		return;
	if (array_reserve(rows, rows->count + 2)) {
		layer->error = -ENOMEM;
		return;
	}
	start -= layer->table->base;
	end -= layer->table->base;
	/* The last row is always the one that ends the last range. */
	if (rows->count && start <= rows->items[rows->count - 1].address) {
		start = rows->items[rows->count - 1].address;
		if (start >= end)
			return;
		rows->count--;
	}
	if (!rows->count || rows->items[rows->count - 1].rule != rule)
		rows->items[rows->count++] = (struct unwind_row){ start, rule };
	rows->items[rows->count++] = (struct unwind_row){ end, 0 };
}

void unwind_layer_add(struct unwind_layer *layer, uint64_t start, uint64_t end,
		      const struct unwind_rule *rule)
{
	if (start < end)
		add_range(layer, start, end, unwind_layer_intern(layer, rule));
}

void unwind_layer_add_entry(struct unwind_layer *layer, uint64_t start, uint64_t end)
{
	struct unwind_entry entry = { start - layer->table->base, end - start };

	if (is_in_reach(layer->table, start, end) && array_push(&layer->entries, entry))
		layer->error = -ENOMEM;
}

/*
 * Merges in place, in the longer array, so that a large table is never held twice. Its rows move
 * to the end first, where the output cannot catch up with them. Returns whether the layer counted.
 */
static bool merge_rows(struct unwind_layer *layer, bool overrides)
{
	unwind_rows *sides[2] = { &layer->table->rows, &layer->rows };
	int longer = sides[1]->count > sides[0]->count;
	unwind_rows out = *sides[longer], other = *sides[!longer];
	const struct unwind_row *next[2], *end[2];
	uint32_t rules[2] = { 0, 0 }, last = 0;
	bool counted = false;

	if (array_reserve(&out, out.count + other.count)) {
		layer->error = -ENOMEM;
		return false;
	}
	next[longer] = memmove(out.items + other.count, out.items, out.count * sizeof(*out.items));
	end[longer] = next[longer] + out.count;
	next[!longer] = other.items;
	end[!longer] = other.count ? other.items + other.count : other.items;
	for (out.count = 0; next[0] != end[0] || next[1] != end[1];) {
		uint32_t address = UINT32_MAX, rule;

		for (int side = 0; side < 2; side++)
			if (next[side] != end[side])
				address = MIN(address, next[side]->address);
		for (int side = 0; side < 2; side++)
			if (next[side] != end[side] && next[side]->address == address)
				rules[side] = next[side]++->rule;
		rule = rules[overrides] ? rules[overrides] : rules[!overrides];
		counted |= rule != rules[0];
		if (rule != last)
			out.items[out.count++] = (struct unwind_row){ address, rule };
		last = rule;
	}
	*sides[0] = out;
	*sides[1] = other;
	return counted;
}

static int compare_entries(const void *a, const void *b)
{
	return COMPARE(((const struct unwind_entry *)a)->start,
		       ((const struct unwind_entry *)b)->start);
}

static uint32_t entry_end(const struct unwind_entry *entry)
{
	return entry->start + entry->size;
}

static void sort_entries(unwind_entries *entries)
{
	for (size_t i = 1; i < entries->count; i++) {
		if (entries->items[i].start < entries->items[i - 1].start) {
			array_sort(entries, compare_entries);
			return;
		}
	}
}

/* A new entry is dropped if it overlaps another. */
static void merge_entries(struct unwind_layer *layer)
{
	unwind_entries *old = &layer->table->entries, out = { 0 };
	size_t next = 0;

	if (array_reserve(&out, old->count + layer->entries.count) || !out.items) {
		layer->error = -ENOMEM;
		return;
	}
	sort_entries(&layer->entries);
	array_for_each(entry, &layer->entries) {
		while (next < old->count && old->items[next].start <= entry->start)
			out.items[out.count++] = old->items[next++];
		if ((!out.count || entry_end(&out.items[out.count - 1]) <= entry->start) &&
		    (next == old->count || entry_end(entry) <= old->items[next].start))
			out.items[out.count++] = *entry;
	}
	while (next < old->count)
		out.items[out.count++] = old->items[next++];
	free(old->items);
	*old = out;
}

static int merge(struct unwind_layer *layer, bool overrides, unsigned int source)
{
	if (!layer->error && layer->rows.count && merge_rows(layer, overrides))
		layer->table->sources |= source;
	if (!layer->error && layer->entries.count)
		merge_entries(layer);
	array_free(&layer->rows);
	array_free(&layer->entries);
	return layer->error;
}

int unwind_layer_fill_gaps(struct unwind_layer *layer, enum unwind_source source)
{
	return merge(layer, false, source);
}

int unwind_layer_override(struct unwind_layer *layer)
{
	return merge(layer, true, 0);
}
