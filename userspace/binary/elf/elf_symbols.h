/* One symbol table of an ELF file, read without holding all of it in memory. */
#pragma once

#include "binary/elf/elf_file.h"

struct elf_symbols {
	struct elf_file *file;
	struct elf_records records;
	uint64_t offset, count, position;
	uint64_t names_offset, names_size;
	struct buffer names, versions;
	struct buffer one_name;
};

struct elf_symbol {
	const char *name; /* lasts as long as the table is open */
	uint64_t value, size;
	unsigned int type, binding, section;
	bool old_version; /* kept for programs that were linked long ago */
};

/* `type` is SHT_SYMTAB or SHT_DYNSYM. A table that is missing or damaged is empty. */
void elf_symbols_open(struct elf_symbols *symbols, struct elf_file *file, unsigned int type);
void elf_symbols_close(struct elf_symbols *symbols);

bool elf_symbols_next(struct elf_symbols *symbols, struct elf_symbol *symbol);

/* The name of one symbol, or NULL, without reading the others. It lasts until the next call. */
const char *elf_symbols_name_at(struct elf_symbols *symbols, uint64_t position);

/* Whether the file's .symtab is too long to be a selection, and so has all that .dynsym has. */
bool elf_symbols_repeat_dynsym(const struct elf_file *file);
