#include "binary/elf/index_writer.h"

#include <errno.h>
#include <stdbool.h>
#include <unistd.h>

#include "base/file.h"

#define FLUSH_SIZE (64 * KIB)

static void fail(struct index_writer *writer, int err)
{
	if (!writer->error)
		writer->error = err;
}

static void flush(struct index_writer *writer)
{
	fail(writer, writer->unwritten.error);
	if (writer->error || !writer->unwritten.size)
		return;
	fail(writer, file_write_all(writer->fd, writer->unwritten.data, writer->unwritten.size));
	buffer_resize(&writer->unwritten, 0);
}

static void put(struct index_writer *writer, const void *data, size_t size)
{
	if (size > UINT32_MAX - writer->header.size)
		fail(writer, -EFBIG);
	if (writer->error || !size)
		return;
	writer->header.size += size;
	buffer_append(&writer->unwritten, data, size);
	if (writer->unwritten.size >= FLUSH_SIZE)
		flush(writer);
}

/* Returns the offset of what comes next. */
static uint32_t align(struct index_writer *writer)
{
	static const char zeros[INDEX_ALIGNMENT];

	put(writer, zeros, -writer->header.size % INDEX_ALIGNMENT);
	return writer->header.size;
}

void index_writer_start(struct index_writer *writer, int fd)
{
	*writer = (struct index_writer){ .fd = fd };
	put(writer, &writer->header, sizeof(writer->header));
}

static void end_table(struct index_writer *writer)
{
	struct index_table *table = &writer->header.tables[writer->table];

	if (!writer->blocks.count)
		return;
	table->distances = align(writer);
	put(writer, writer->distances.items, writer->distances.count * sizeof(uint16_t));
	table->blocks = align(writer);
	table->block_count = writer->blocks.count;
	put(writer, writer->blocks.items, writer->blocks.count * sizeof(struct index_block));
	writer->blocks.count = writer->distances.count = 0;
}

void index_writer_begin(struct index_writer *writer, enum index_table_id table)
{
	end_table(writer);
	writer->table = table;
	writer->header.tables[table].items = align(writer);
}

uint32_t index_writer_append(struct index_writer *writer, const void *items, size_t count)
{
	struct index_table *table = &writer->header.tables[writer->table];

	put(writer, items, count * index_item_size(writer->table));
	table->count += count;
	return table->count - count;
}

static bool has_room(const struct index_block *block, uint64_t address)
{
	return block->count < INDEX_BLOCK_ITEMS && address - block->address <= UINT16_MAX;
}

void index_writer_add(struct index_writer *writer, uint64_t address, const void *item)
{
	struct index_block next = { address, index_writer_append(writer, item, 1), 0 }, *block;

	if (!writer->blocks.count ||
	    !has_room(&writer->blocks.items[writer->blocks.count - 1], address))
		fail(writer, array_push(&writer->blocks, next));
	if (writer->error)
		return;
	block = &writer->blocks.items[writer->blocks.count - 1];
	block->count++;
	fail(writer, array_push(&writer->distances, address - block->address));
}

/* Outer ranges first. Of two equal ranges, the one with the higher value is the inner one. */
static int compare_ranges(const void *left, const void *right)
{
	const struct index_range *a = left, *b = right;

	if (a->start != b->start)
		return COMPARE(a->start, b->start);
	return a->size != b->size ? COMPARE(b->size, a->size) : COMPARE(a->value, b->value);
}

static uint64_t end_of(const struct index_range *range)
{
	return range->start + range->size;
}

static void add_piece(struct index_writer *writer, uint64_t address,
		      const struct index_range *range)
{
	struct index_piece piece = { range->value, range->size, address - range->start };

	index_writer_add(writer, address, &piece);
}

/* Ends those of the open ranges that end before `limit`, and resumes the ones around them. */
static size_t close_ranges(struct index_writer *writer, const struct index_range *open,
			   size_t depth, uint64_t limit)
{
	while (depth && end_of(&open[depth - 1]) < limit) {
		uint64_t end = end_of(&open[depth - 1]);

		while (depth && end_of(&open[depth - 1]) <= end)
			depth--;
		if (depth)
			add_piece(writer, end, &open[depth - 1]);
	}
	return depth;
}

void index_writer_put_ranges(struct index_writer *writer, enum index_table_id table,
			     struct index_range *ranges, size_t count)
{
	size_t depth = 0;

	if (count)
		qsort(ranges, count, sizeof(*ranges), compare_ranges);
	index_writer_begin(writer, table);
	/* The part of the array that is done with serves as the stack of open ranges. */
	for (size_t i = 0; i < count; i++) {
		depth = close_ranges(writer, ranges, depth, ranges[i].start);
		if (i + 1 == count || ranges[i + 1].start != ranges[i].start)
			add_piece(writer, ranges[i].start, &ranges[i]);
		ranges[depth++] = ranges[i];
	}
	close_ranges(writer, ranges, depth, UINT64_MAX);
}

int index_writer_finish(struct index_writer *writer)
{
	end_table(writer);
	flush(writer);
	writer->header.magic = INDEX_MAGIC;
	writer->header.version = INDEX_VERSION;
	if (lseek(writer->fd, 0, SEEK_SET))
		fail(writer, -errno);
	if (!writer->error)
		fail(writer, file_write_all(writer->fd, &writer->header, sizeof(writer->header)));
	array_free(&writer->blocks);
	array_free(&writer->distances);
	buffer_free(&writer->unwritten);
	return writer->error;
}
