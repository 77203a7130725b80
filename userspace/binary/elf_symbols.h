/* One symbol table of an ELF file, read without holding all of it in memory. */
#pragma once

#include "binary/elf_file.h"

struct elf_symbols {
	struct elf_file *file;
	struct elf_records records;
	uint64_t offset, count, position;
	struct buffer names, versions;
};

struct elf_symbol {
	const char *name; /* in `names` */
	uint64_t value, size;
	unsigned int type, binding, section;
	bool old_version; /* kept for programs that were linked long ago */
};

/* `type` is SHT_SYMTAB or SHT_DYNSYM. A table that is missing or damaged is empty. */
void elf_symbols_open(struct elf_symbols *symbols, struct elf_file *file, unsigned int type);
void elf_symbols_close(struct elf_symbols *symbols);

bool elf_symbols_next(struct elf_symbols *symbols, struct elf_symbol *symbol);
bool elf_symbols_at(struct elf_symbols *symbols, uint64_t position, struct elf_symbol *symbol);
