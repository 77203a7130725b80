/* Rows for code that has no unwind information, from the code itself. */
#pragma once

#include "binary/unwind/code_image.h"
#include "binary/unwind/unwind_table.h"

/* Fills gaps in the table. `debug` may be NULL. Returns 0 or -ENOMEM. */
int code_rows_derive(struct unwind_table *table, struct code_image *image, Elf *debug);
