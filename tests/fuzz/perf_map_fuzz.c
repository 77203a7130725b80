/* The input is a perf map, and then a layer: the names that come out must be bytes that went in. */
#include <stdlib.h>
#include <string.h>

#include "resolve/runtime/perf_map_layer.h"

#define ADDRESSES 512

static void look_up(const struct memory_file *layer, const uint8_t *text, size_t size)
{
	struct runtime_symbol symbol;

	for (uint64_t address = 0; address < ADDRESSES; address += 3)
		if (perf_map_layer_find(layer, address, &symbol) &&
		    !memmem(text, size, symbol.name, symbol.name_size))
			abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct perf_map_lines lines;
	size_t layer_size;
	char *layer;
	FILE *out = open_memstream(&layer, &layer_size);
	FILE *in = fmemopen((void *)data, size, "r");

	if (!out || !in || perf_map_layer_write(out, in, size, &lines) || fclose(out) || fclose(in))
		abort();
	if (lines.size > size || memchr(data + lines.size, '\n', size - lines.size))
		abort();
	look_up(&(struct memory_file){ layer, layer_size }, data, size);
	look_up(&(struct memory_file){ data, size }, data, size);
	free(layer);
	return 0;
}
