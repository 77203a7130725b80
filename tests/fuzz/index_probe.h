/* Opens an index that may be anything, and uses all that it returns. */
#pragma once

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/file.h"
#include "binary/index/index.h"

#define PROBE_ADDRESSES 0x4000
#define PROBE_ROWS 256

static inline int probe_file_of(const void *data, size_t size)
{
	int fd = memfd_create("input", 0);

	if (fd < 0 || file_write_all(fd, data, size))
		abort();
	return fd;
}

static inline size_t probe_address(const struct index *index, uint64_t address)
{
	struct index_symbol symbol;
	struct index_line lines[4];
	size_t sum = index_rows_up_to(index, address);
	size_t count = index_find_lines(index, address, lines, ARRAY_SIZE(lines));
	const char *jumper = index_find_jumper(index, address);
	uint64_t start;

	if (index_find_function(index, address, &symbol) ||
	    index_find_data(index, address, &symbol)) {
		if (address - symbol.start >= symbol.size)
			abort();
		sum += strlen(symbol.name);
	}
	if (jumper)
		sum += strlen(jumper);
	while (count--)
		sum += strlen(lines[count].source) +
		       (lines[count].function ? strlen(lines[count].function) : 0);
	return sum + index_find_entry(index, address, &start) +
	       index_address_of(index, address, &start);
}

/* Returns what index_open() did. */
static inline int probe_index(int fd)
{
	volatile size_t sum = 0;
	struct index_row row;
	struct index *index;
	int err = index_open(fd, &index);

	if (err)
		return err;
	for (uint64_t address = 0; address < PROBE_ADDRESSES; address += 29)
		sum += probe_address(index, address);
	for (size_t i = 0; i < PROBE_ROWS && index_row_at(index, i, &row); i++)
		sum += row.rule->bx_place + probe_address(index, row.address);
	sum += index_defines(index, "main") + strlen(index_build_id(index));
	(void)sum;
	index_close(index);
	return 0;
}
