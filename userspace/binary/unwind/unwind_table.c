#include "binary/unwind/unwind_table.h"

void unwind_table_free(struct unwind_table *table)
{
	array_free(&table->rows);
	array_free(&table->entries);
	intern_free(&table->rules);
}

size_t unwind_table_rows_up_to(const struct unwind_table *table, uint64_t address)
{
	size_t low = 0, high = table->rows.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (table->base + table->rows.items[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

size_t unwind_table_entries_below(const struct unwind_table *table, uint64_t address)
{
	size_t low = 0, high = table->entries.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (table->base + table->entries.items[middle].start < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

uint32_t unwind_table_entry_size(const struct unwind_table *table, uint64_t start)
{
	size_t entry = unwind_table_entries_below(table, start);

	if (entry == table->entries.count ||
	    table->base + table->entries.items[entry].start != start)
		return 0;
	return table->entries.items[entry].size;
}

const struct unwind_rule *unwind_table_find(const struct unwind_table *table, uint64_t address)
{
	size_t count = unwind_table_rows_up_to(table, address);

	return intern_data(&table->rules, count ? table->rows.items[count - 1].rule : 0);
}
