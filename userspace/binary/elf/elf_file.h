/* An ELF file that is read and never mapped, since it may shrink. Use it in the sandbox alone. */
#pragma once

#include <gelf.h>
#include <stdbool.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/reader.h"

struct elf_section {
	GElf_Shdr header; /* first, so that a pointer to it leads to the name */
	const char *name;
};

struct elf_file {
	Elf *elf; /* NULL: not open */
	GElf_Ehdr header;
	ARRAY(GElf_Phdr) segments;
	ARRAY(struct elf_section) sections;
	uint64_t size;
	int fd;
	const char *image; /* in place of fd */
	bool damaged; /* something that it refers to could not be read */
};

/* Both give -ENOEXEC unless it is a little-endian ELF file. The fd or image must outlast it. */
int elf_file_open(struct elf_file *file, int fd);
int elf_file_open_image(struct elf_file *file, char *image, size_t size);
void elf_file_close(struct elf_file *file);

/* 4 or 8. */
size_t elf_file_word_size(const struct elf_file *file);

/* These give NULL for a section that is missing, or whose contents were stripped. */
const GElf_Shdr *elf_file_section_at(const struct elf_file *file, size_t number);
const GElf_Shdr *elf_file_section_named(const struct elf_file *file, const char *name);
const GElf_Shdr *elf_file_section_of_type(const struct elf_file *file, unsigned int type);

/* The loaded segment that holds an address, or NULL. */
const GElf_Phdr *elf_file_segment_at(const struct elf_file *file, uint64_t address);

bool elf_file_has_dwarf(const struct elf_file *file);

/* Puts a part of the file in `out`, in place of what was there. The reader fails if that does. */
struct reader elf_file_read(struct elf_file *file, uint64_t offset, uint64_t size,
			    struct buffer *out);

/* Likewise for the unpacked contents of one of its sections, or of NULL. */
struct reader elf_file_read_section(struct elf_file *file, const GElf_Shdr *section,
				    struct buffer *out);

/* Appends them instead, and leaves `damaged` alone. Returns 0, -ENOMEM or -EBADMSG. */
int elf_file_append_section(struct elf_file *file, const GElf_Shdr *section, struct buffer *out);

/* Reads a long table a little at a time. Set the first four members, and free `chunk` after. */
struct elf_records {
	struct elf_file *file;
	uint64_t offset, count, record_size;
	struct buffer chunk;
	struct reader rest;
};

bool elf_records_next(struct elf_records *records, struct reader *record);
