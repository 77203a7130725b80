/* The smallest program for this architecture that holds some code and one section of data. */
#pragma once

#include <gelf.h>
#include <stdlib.h>
#include <string.h>

#include "binary/unwind/unwind_table.h"

#define SMALL_ELF_CODE 0x1000
#define SMALL_ELF_DATA 0x100000

struct small_elf {
	const void *code, *data;
	size_t code_size, data_size;
	const char *data_name;
	uint64_t entry;
};

struct small_elf_head {
	Elf64_Ehdr header;
	Elf64_Phdr segments[2];
	Elf64_Shdr sections[3];
	char names[32];
};

static inline void small_elf_fill_head(struct small_elf_head *head, const struct small_elf *parts)
{
	size_t data_offset = sizeof(*head) + parts->code_size;

	*head = (struct small_elf_head){
		.header = { .e_ident = { ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB,
					 EV_CURRENT },
			    .e_type = ET_EXEC,
#ifdef UNWIND_X86_64
			    .e_machine = EM_X86_64,
#else
			    .e_machine = EM_AARCH64,
#endif
			    .e_version = EV_CURRENT,
			    .e_entry = parts->entry,
			    .e_phoff = offsetof(struct small_elf_head, segments),
			    .e_shoff = offsetof(struct small_elf_head, sections),
			    .e_ehsize = sizeof(Elf64_Ehdr),
			    .e_phentsize = sizeof(Elf64_Phdr),
			    .e_phnum = 2,
			    .e_shentsize = sizeof(Elf64_Shdr),
			    .e_shnum = 3,
			    .e_shstrndx = 1 },
		.segments = { { .p_type = PT_LOAD,
				.p_flags = PF_R | PF_X,
				.p_offset = sizeof(*head),
				.p_vaddr = SMALL_ELF_CODE,
				.p_filesz = parts->code_size },
			      { .p_type = PT_LOAD,
				.p_flags = PF_R,
				.p_offset = data_offset,
				.p_vaddr = SMALL_ELF_DATA,
				.p_filesz = parts->data_size } },
		.sections = { [1] = { .sh_type = SHT_STRTAB,
				      .sh_size = sizeof(head->names),
				      .sh_offset = offsetof(struct small_elf_head, names) },
			      [2] = { .sh_name = 1,
				      .sh_type = SHT_PROGBITS,
				      .sh_addr = SMALL_ELF_DATA,
				      .sh_offset = data_offset,
				      .sh_size = parts->data_size } },
	};
	if (parts->data_name)
		strncpy(head->names + 1, parts->data_name, sizeof(head->names) - 2);
}

/* Aborts unless the table is as unwind_table.h promises. */
static inline void small_elf_check_table(const struct unwind_table *table)
{
	const struct unwind_entry *entries = table->entries.items;
	const struct unwind_row *rows = table->rows.items;

	for (size_t i = 0; i < table->rows.count; i++)
		if (rows[i].rule >= intern_count(&table->rules) ||
		    (i && (rows[i].address <= rows[i - 1].address ||
			   rows[i].rule == rows[i - 1].rule)) ||
		    (i + 1 == table->rows.count && rows[i].rule))
			abort();
	for (size_t i = 1; i < table->entries.count; i++)
		if (entries[i].start < (uint64_t)entries[i - 1].start + entries[i - 1].size)
			abort();
}

/* Builds and checks the program's table. */
static inline void small_elf_build_table(struct unwind_table *table, struct small_elf parts)
{
	size_t size = sizeof(struct small_elf_head) + parts.code_size + parts.data_size;
	char *file = malloc(size);
	Elf *elf;

	if (!file)
		abort();
	small_elf_fill_head((struct small_elf_head *)file, &parts);
	memcpy(file + sizeof(struct small_elf_head), parts.code, parts.code_size);
	if (parts.data_size)
		memcpy(file + size - parts.data_size, parts.data, parts.data_size);
	elf_version(EV_CURRENT);
	elf = elf_memory(file, size);
	if (!elf || unwind_table_build(table, elf, NULL))
		abort();
	small_elf_check_table(table);
	elf_end(elf);
	free(file);
}

/* Assembles text into data, as `name` up to `name_end`. */
#define ASSEMBLE(name, text)                                                               \
	__asm__(".pushsection .rodata\n.balign 16\n" #name ":\n" text "\n" #name "_end:\n" \
		".popsection");                                                            \
	extern const char name[], name##_end[]
