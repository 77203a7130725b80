/*
 * An ELF file's bytes by address and by section, read only when asked for. What is returned
 * belongs to the Elf. What is missing or cannot be read comes as an empty reader.
 */
#pragma once

#include <gelf.h>
#include <stdint.h>

#include "base/array.h"
#include "base/reader.h"
#include "base/table.h"

struct code_range {
	uint64_t start, end;
};

typedef ARRAY(struct code_range) code_ranges;
typedef ARRAY(uint64_t) code_addresses;

struct code_image {
	Elf *elf;
	GElf_Ehdr header;
	ARRAY(GElf_Phdr) segments;
	code_ranges code; /* sorted, apart, and within 4 GiB of `base` */
	uint64_t base; /* of the first executable segment */
	struct table pages;
};

/* -ENOEXEC if the file is not a program or library for this architecture, or -ENOMEM. */
int code_image_open(struct code_image *image, Elf *elf);
void code_image_close(struct code_image *image);

/* The first segment of a type, or NULL. */
const GElf_Phdr *code_image_segment(const struct code_image *image, uint32_t type);

/* By their starts, for array_sort(). */
int code_ranges_compare(const void *a, const void *b);

/* The one of some sorted ranges that holds the address, or NULL. */
const struct code_range *code_ranges_find(const code_ranges *ranges, uint64_t address);

/* Up to `size` bytes. Each call reads them anew. */
struct reader code_image_read(const struct code_image *image, uint64_t address, uint64_t size);

/* Code from a cached page: at least CODE_IMAGE_PEEK bytes, unless the segment ends sooner. */
#define CODE_IMAGE_PEEK 64
struct reader code_image_peek(struct code_image *image, uint64_t address);

/* The pointer at an address, as it is once the file is relocated to address 0. */
uint64_t code_image_pointer(const struct code_image *image, uint64_t address);

/* The address of the first such pointer in a section that has this value, or 0. */
uint64_t code_image_find_pointer(const struct code_image *image, const char *section,
				 uint64_t value);

/* The value of a tag of the dynamic segment, or 0. */
uint64_t code_image_dynamic(const struct code_image *image, uint64_t tag);

/* The first section of that name that has bytes in the file, or NULL. Takes any Elf. */
Elf_Scn *code_image_find_section(Elf *elf, const char *name, GElf_Shdr *header);

/* The bytes of such a section, and its address. */
struct reader code_image_section(Elf *elf, const char *name, uint64_t *address);
