/* A table for a terminal: rows of printable text, aligned in columns. */
#pragma once

#include "format/format.h"
#include "format/printer.h"

/*
 * Prints `cells`, in which a tab ends a cell and a newline a row; a row with no tab is printed as
 * it is. `alignment` has 'l' or 'r' for each column. Returns 0 or the buffer's error.
 */
int columns_print(struct printer *printer, const struct buffer *cells, const char *alignment);

/* How many rows the terminal shows; SIZE_MAX if the output is none. */
size_t columns_terminal_rows(const struct format_options *options);

/* Says that rows were left out, if any were, and how to see them. */
void columns_append_omitted(struct buffer *cells, size_t omitted, uint64_t wanted);
