#include "binary/unwind/unwind_table.h"

void unwind_table_free(struct unwind_table *table)
{
	array_free(&table->rows);
	array_free(&table->entries);
	intern_free(&table->rules);
}

size_t unwind_table_rows_up_to(const struct unwind_table *table, uint64_t address)
{
	return array_count_while(row, &table->rows, table->base + row->address <= address);
}

size_t unwind_table_entries_below(const struct unwind_table *table, uint64_t address)
{
	return array_count_while(entry, &table->entries, table->base + entry->start < address);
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
