/*
 * Opens a file's DWARF for libdw, through a small ELF file in memory that holds the sections
 * needed for lines, unpacked. On the real file, libdw 0.188 would not unpack zstd, would refuse a
 * dwz file that has only strings, and would read past a last string that has no NUL.
 */
#pragma once

#include <elfutils/libdw.h>

#include "binary/elf/elf_file.h"

struct dwarf_copy {
	Dwarf *dwarf;
	Elf *elf;
	struct buffer image;
};

/* Returns 0, -ENOMEM or -EBADMSG. Close it in any case; a zeroed one may be closed too. */
int dwarf_copy_open(struct dwarf_copy *copy, struct elf_file *file);
void dwarf_copy_close(struct dwarf_copy *copy);
