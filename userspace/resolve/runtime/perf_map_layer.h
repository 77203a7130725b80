/*
 * A run of a perf map's lines as a flat table: sorted ranges that do not overlap, each under the
 * newest line that covers it. Lines that newer ones hide wholly take no room.
 */
#pragma once

#include <stdio.h>

#include "base/macros.h"
#include "base/worker/memory_file.h"
#include "resolve/runtime/perf_map.h"

#define PERF_MAP_MAX_SIZE (256 * MIB)
#define PERF_MAP_MAX_LINES (4 * 1000 * 1000)
#define PERF_MAP_MAX_NAME (4 * KIB) /* a longer one is cut */

struct perf_map_lines {
	size_t size; /* of the whole lines, which alone were read */
	uint64_t entries, junk;
};

/*
 * Reads the next `size` bytes of `in`, twice. Returns 0 or a negative errno: -EFBIG past the limits
 * above, -ESTALE if the text changed meanwhile. ferror() tells whether it was `out` that failed.
 */
int perf_map_layer_write(FILE *out, FILE *in, size_t size, struct perf_map_lines *lines);

/* Safe on any bytes that are aligned to 8. */
bool perf_map_layer_find(const struct memory_file *layer, uint64_t address,
			 struct runtime_symbol *symbol);
