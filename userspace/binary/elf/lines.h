/* Source lines and inlined calls, from DWARF. */
#pragma once

#include "binary/elf/elf_file.h"
#include "binary/elf/index_writer.h"

/*
 * Writes the tables of lines for the code in `file`. `dwarf` is that file or its debug file, and
 * `alt` what dwz split off that, or NULL. Returns 0, -ENOMEM, or -EBADMSG if it found no line.
 */
int lines_write(const struct elf_file *file, struct elf_file *dwarf, struct elf_file *alt,
		struct index_writer *writer);
