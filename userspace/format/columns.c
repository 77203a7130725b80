#include "format/columns.h"

#include "format/span.h"

#define MAX_COLUMNS 12
#define MAX_PADDED_WIDTH 64 /* a longer cell pushes its own row aside, not the whole table */
#define MIN_TERMINAL_ROWS 20
#define LINES_AROUND_ROWS 8

static size_t width_of(struct span cell)
{
	size_t width = 0;

	for (size_t i = 0; i < cell.size; i++)
		width += (cell.data[i] & 0xc0) != 0x80;
	return width;
}

static void measure_row(struct span row, size_t widths[MAX_COLUMNS])
{
	for (size_t i = 0; row.size && i < MAX_COLUMNS; i++) {
		size_t width = width_of(span_split(&row, '\t'));

		if (width <= MAX_PADDED_WIDTH)
			widths[i] = MAX(widths[i], width);
	}
}

static void append_row(struct buffer *text, struct span row, const size_t widths[MAX_COLUMNS],
		       const char *alignment)
{
	for (size_t i = 0; row.size && i < MAX_COLUMNS; i++) {
		struct span cell = span_split(&row, '\t');
		int padding = widths[i] - MIN(width_of(cell), widths[i]);
		bool right = alignment[i] == 'r';

		buffer_printf(text, "%*s", right ? padding : 0, "");
		buffer_append(text, cell.data, cell.size);
		if (row.size)
			buffer_printf(text, "%*s  ", right ? 0 : padding, "");
	}
}

int columns_print(struct printer *printer, const struct buffer *cells, const char *alignment)
{
	const struct span all = { cells->data, cells->size };
	size_t widths[MAX_COLUMNS] = { 0 };

	if (cells->error)
		return cells->error;
	for (struct span rest = all; rest.size;) {
		struct span row = span_split(&rest, '\n');

		if (span_contains(row, "\t"))
			measure_row(row, widths);
	}
	for (struct span rest = all; rest.size;) {
		struct span row = span_split(&rest, '\n');

		if (span_contains(row, "\t"))
			append_row(&printer->text, row, widths, alignment);
		else
			buffer_append(&printer->text, row.data, row.size);
		buffer_append_byte(&printer->text, '\n');
		printer_drain(printer);
	}
	return 0;
}

size_t columns_terminal_rows(const struct format_options *options)
{
	if (!options->terminal_rows)
		return SIZE_MAX;
	return MAX(options->terminal_rows - LINES_AROUND_ROWS, MIN_TERMINAL_ROWS);
}

void columns_append_omitted(struct buffer *cells, size_t omitted, uint64_t wanted)
{
	if (omitted && wanted)
		buffer_printf(cells, "(and %zu more)\n", omitted);
	else if (omitted)
		buffer_printf(cells, "(and %zu more: pipe into less, or use -o FILE, to see all)\n",
			      omitted);
}
