#include "binary/unwind/code_map.h"

#include <errno.h>

#include "base/macros.h"

#define MOST_CODE_BYTES (4 * MIB)

/* What the table covers already is settled. */
static void fill_page(const struct code_map *map, struct code_page *page)
{
	const struct unwind_table *table = map->layer.table;
	size_t row = unwind_table_rows_up_to(table, page->address);
	const struct code_range *range = NULL;

	for (uint64_t i = 0, address = page->address; i < CODE_PAGE_CELLS; i++, address++) {
		struct code_cell cell = { .kind = CELL_FOREIGN };

		if (row < table->rows.count &&
		    table->base + table->rows.items[row].address == address)
			row++;
		if (!range || address >= range->end)
			range = code_ranges_find(&map->image->code, address);
		if (range) {
			cell.number = row ? table->rows.items[row - 1].rule : 0;
			cell.kind = cell.number ? CELL_SETTLED : CELL_FREE;
		}
		page->cells[i] = cell;
	}
}

static struct code_page *find_page(struct code_map *map, uint64_t address)
{
	struct code_page *page = table_get(&map->pages, address);

	if (page || map->pages.count >= MOST_CODE_BYTES / CODE_PAGE_CELLS)
		return page;
	page = malloc(sizeof(*page));
	if (!page || table_put(&map->pages, address, page)) {
		free(page);
		map->layer.error = -ENOMEM;
		return NULL;
	}
	page->address = address;
	fill_page(map, page);
	return page;
}

struct code_cell *code_map_turn_page(struct code_map *map, uint64_t address)
{
	map->last = find_page(map, address - address % CODE_PAGE_CELLS);
	if (map->last)
		return &map->last->cells[address % CODE_PAGE_CELLS];
	map->foreign = (struct code_cell){ .kind = CELL_FOREIGN };
	return &map->foreign;
}

void code_map_mark(struct code_map *map, uint64_t address, uint64_t size, enum cell_kind kind,
		   uint32_t number)
{
	for (uint64_t i = 0; i < size; i++) {
		struct code_cell *cell = code_map_cell(map, address + i);

		cell->kind = kind;
		cell->number = number;
	}
}

static void add_rows(struct unwind_layer *layer, const struct code_page *page)
{
	for (size_t i = 0, end = 0; i < CODE_PAGE_CELLS; i = end) {
		const struct code_cell *cell = &page->cells[i];
		struct unwind_rule rule;

		while (end < CODE_PAGE_CELLS && page->cells[end].kind == cell->kind &&
		       page->cells[end].number == cell->number)
			end++;
		if (cell->kind != CELL_SETTLED)
			continue;
		rule = *(const struct unwind_rule *)intern_data(&layer->table->rules, cell->number);
		rule.flags |= rule.kind == UNWIND_OFFSET ? UNWIND_DERIVED : 0;
		unwind_layer_add(layer, page->address + i, page->address + end, &rule);
	}
}

static int compare_addresses(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

int code_map_finish(struct code_map *map)
{
	ARRAY(uint64_t) addresses = { 0 };

	table_for_each(slot, &map->pages)
		if (array_push(&addresses, slot->key))
			map->layer.error = -ENOMEM;
	array_sort(&addresses, compare_addresses);
	array_for_each(address, &addresses)
		add_rows(&map->layer, table_get(&map->pages, *address));
	array_free(&addresses);
	table_for_each(slot, &map->pages)
		free(slot->value);
	table_free(&map->pages);
	map->last = NULL;
	return unwind_layer_fill_gaps(&map->layer, UNWIND_FROM_CODE);
}
