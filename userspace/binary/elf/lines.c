#include "binary/elf/lines.h"

#include <errno.h>

#include "base/text.h"

static void note(struct lines *lines, int result)
{
	if (result < 0)
		lines->error = result;
}

void lines_start(struct lines *lines, struct index_writer *writer)
{
	*lines = (struct lines){ .writer = writer };
	index_writer_begin(writer, INDEX_TEXTS);
}

uint32_t lines_add_text(struct lines *lines, const char *text)
{
	size_t size = strlen(text) + 1;
	uint32_t id = 0;
	int added = intern_add(&lines->texts, text, size, &id);

	if (added > 0)
		added = array_push(&lines->text_offsets,
				   index_writer_append(lines->writer, text, size));
	note(lines, added);
	return id < lines->text_offsets.count ? lines->text_offsets.items[id] : 0;
}

uint32_t lines_add_source(struct lines *lines, const char *path)
{
	while (path && text_starts_with(path, "./"))
		path += 2;
	return lines_add_text(lines, path ? path : "?");
}

uint32_t lines_add_place(struct lines *lines, const struct index_place *place)
{
	uint32_t id = 0;

	note(lines, intern_add(&lines->places, place, sizeof(*place), &id));
	return id;
}

void lines_add_range(struct lines *lines, range_list *list, uint64_t start, uint64_t end,
		     uint32_t value)
{
	if (start < end && end - start <= UINT32_MAX)
		note(lines, array_push(list, (struct index_range){ start, end - start, value }));
}

void lines_add_line(struct lines *lines, uint64_t start, uint64_t end, const char *source,
		    uint32_t line)
{
	struct index_place place = { lines_add_source(lines, source), line,
				     .caller = INDEX_NO_CALLER };
	uint32_t id = lines_add_place(lines, &place);
	range_list *list = &lines->lines;

	/* Rows often differ only in their column. */
	if (list->count) {
		const struct index_range *last = &list->items[list->count - 1];

		if (last->value == id && last->start + last->size == start)
			start = list->items[--list->count].start;
	}
	lines_add_range(lines, list, start, end, id);
}

static void write_tables(struct lines *lines)
{
	struct index_writer *writer = lines->writer;

	index_writer_begin(writer, INDEX_PLACES);
	for (uint32_t id = 0; id < intern_count(&lines->places); id++)
		index_writer_append(writer, intern_data(&lines->places, id), 1);
	index_writer_put_ranges(writer, INDEX_LINES, lines->lines.items, lines->lines.count);
	index_writer_put_ranges(writer, INDEX_INLINES, lines->inlines.items, lines->inlines.count);
	index_writer_put_ranges(writer, INDEX_FIRST_LINES, lines->first_lines.items,
				lines->first_lines.count);
}

int lines_finish(struct lines *lines)
{
	if (!lines->error && !lines->lines.count)
		lines->error = -EBADMSG;
	if (!lines->error)
		write_tables(lines);
	intern_free(&lines->texts);
	intern_free(&lines->places);
	array_free(&lines->text_offsets);
	array_free(&lines->lines);
	array_free(&lines->inlines);
	array_free(&lines->first_lines);
	return lines->error;
}
