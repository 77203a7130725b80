/* Rows for Go code, from the frame sizes in its function table. */
#pragma once

#include "binary/unwind/code_image.h"
#include "binary/unwind/unwind_table.h"

/* Fills gaps in the table. Returns 0 or -ENOMEM. */
int go_rows_read(struct unwind_table *table, struct code_image *image);
