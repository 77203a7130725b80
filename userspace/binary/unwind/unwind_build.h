/* Fills a table of unwind rows from every source that the ELF file has. */
#pragma once

#include <libelf.h>

#include "binary/unwind/unwind_table.h"

/* `debug` is the separate debug file, or NULL. Returns 0 or a negative errno. */
int unwind_table_build(struct unwind_table *table, Elf *elf, Elf *debug);
