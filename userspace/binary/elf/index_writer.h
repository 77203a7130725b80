/* Writes an index a table at a time. After a failure it does nothing, so check once, at the end. */
#pragma once

#include <stddef.h>

#include "base/array.h"
#include "base/buffer.h"
#include "binary/index/index_layout.h"

struct index_writer {
	struct index_header header; /* the caller fills in what describes the file */
	enum index_table_id table;
	ARRAY(struct index_block) blocks;
	ARRAY(uint16_t) distances;
	struct buffer unwritten;
	int fd, error;
};

/* A range of addresses, and what it stands for. */
struct index_range {
	uint64_t start;
	uint32_t size, value;
};

/* `fd` is an empty file. */
void index_writer_start(struct index_writer *writer, int fd);

/* Ends the table before. A table that is never begun is empty. */
void index_writer_begin(struct index_writer *writer, enum index_table_id table);

/* Returns the position of the first of the items. */
uint32_t index_writer_append(struct index_writer *writer, const void *items, size_t count);

/* Appends an item that has an address, which must be above the last one. */
void index_writer_add(struct index_writer *writer, uint64_t address, const void *item);

/* Writes a whole table of pieces, and sorts `ranges`. Where they overlap, the inner one wins. */
void index_writer_put_ranges(struct index_writer *writer, enum index_table_id table,
			     struct index_range *ranges, size_t count);

/* Frees what the writer holds. Returns 0 or the first failure, as a negative errno. */
int index_writer_finish(struct index_writer *writer);
