/* How an ELF file names its separate debug file, and a debug file the part that dwz split off. */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "binary/index/index.h"

struct elf_file;

/* What is missing is "". */
struct elf_links {
	char build_id[ELF_BUILD_ID_SIZE];
	char debug_name[NAME_MAX + 1]; /* from .gnu_debuglink */
	uint32_t debug_crc, has_dwarf, has_symtab, has_code, is_damaged;
	char alt_build_id[ELF_BUILD_ID_SIZE]; /* from .gnu_debugaltlink or .debug_sup */
	char alt_path[512];
	uint64_t text_address, text_size; /* the same in a file and in its debug file */
};

void elf_links_read(struct elf_links *links, struct elf_file *file);

/* Makes links that came from the sandbox, or from a file, safe to build paths from. */
void elf_links_sanitize(struct elf_links *links);
