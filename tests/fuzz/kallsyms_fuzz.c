/* The input is /proc/modules and /proc/kallsyms at once, and then a table from the cache. */
#include <string.h>

#include "resolve/symbols/kallsyms.h"

#define ADDRESSES 8192

static void look_up(const struct memory_file *table, const uint8_t *text, size_t size)
{
	struct kernel_symbol symbol;

	for (uint64_t address = 0; address < ADDRESSES; address += 61)
		if (kallsyms_find(table, address, &symbol) &&
		    (symbol.start > address ||
		     !memmem(text, size, symbol.name, strlen(symbol.name))))
			abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	FILE *text = fmemopen((void *)data, size, "r");
	char *list = strndup((const char *)data, size);
	struct memory_file table = { data, size };
	kallsyms_modules modules = { 0 };
	struct buffer built = { 0 };

	if (!text || !list || kallsyms_parse_modules(list, &modules))
		abort();
	(void)kallsyms_is_valid(&table, 1);
	look_up(&table, data, size);
	if (!kallsyms_build(text, &modules, 1, &built)) {
		table = (struct memory_file){ built.data, built.size };
		if (!kallsyms_is_valid(&table, 1))
			abort();
		look_up(&table, data, size);
	}
	buffer_free(&built);
	array_free(&modules);
	free(list);
	return fclose(text);
}
