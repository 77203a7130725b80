/* Rows from DWARF call frame information. Each fills gaps in the table, and returns 0 or -ENOMEM.
 */
#pragma once

#include "binary/unwind/code_image.h"
#include "binary/unwind/unwind_table.h"

int cfi_read_eh_frame(struct unwind_table *table, const struct code_image *image);

/* `holder` is the image's own file, its debug file, or NULL. */
int cfi_read_debug_frame(struct unwind_table *table, const struct code_image *image, Elf *holder);
