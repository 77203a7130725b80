#include "binary/elf/dwarf_copy.h"

#include <errno.h>

#include "base/text.h"

#define NAME_SIZE 32

/* The largest comes last, so that the image takes no more room than it needs. */
static const char *const kinds[] = { "abbrev", "addr",	      "line_str", "ranges", "rnglists",
				     "str",    "str_offsets", "line",	  "info" };

/* The sections before those of kinds[]. */
enum {
	SECTION_NAMES = 1,
	SECTION_STAND_IN,
	SECTION_FIRST_KIND,
	SECTION_COUNT = SECTION_FIRST_KIND + ARRAY_SIZE(kinds)
};

/* The start of the image. */
struct head {
	Elf64_Ehdr header;
	Elf64_Shdr sections[SECTION_COUNT];
	char names[SECTION_COUNT][NAME_SIZE];
};

static void describe(struct head *head, size_t number, const char *kind, size_t offset, size_t size)
{
	(void)text_format(head->names[number], NAME_SIZE, ".debug_%s", kind);
	head->sections[number] = (Elf64_Shdr){ .sh_name = number * NAME_SIZE,
					       .sh_type = SHT_PROGBITS,
					       .sh_offset = offset,
					       .sh_size = size };
}

static int append_kind(struct elf_file *file, const char *kind, struct buffer *image)
{
	const GElf_Shdr *section = NULL;
	char name[NAME_SIZE];

	if (!text_format(name, sizeof(name), ".debug_%s", kind))
		section = elf_file_section_named(file, name);
	if (!section && !text_format(name, sizeof(name), ".zdebug_%s", kind))
		section = elf_file_section_named(file, name);
	return section ? elf_file_append_section(file, section, image) : 0;
}

static int make_image(struct elf_file *file, struct buffer *image)
{
	struct head head = {
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
					 ELFDATA2LSB, EV_CURRENT },
			    .e_machine = file->header.e_machine,
			    .e_shoff = offsetof(struct head, sections),
			    .e_shentsize = sizeof(Elf64_Shdr),
			    .e_shnum = SECTION_COUNT,
			    .e_shstrndx = SECTION_NAMES },
		.sections[SECTION_NAMES] = { .sh_type = SHT_STRTAB,
					     .sh_offset = offsetof(struct head, names),
					     .sh_size = sizeof(head.names) },
	};
	int err = 0;

	/* libdw takes any file that has this section, and nothing here reads it. */
	describe(&head, SECTION_STAND_IN, "frame", 0, 1);
	buffer_append(image, &head, sizeof(head));
	for (size_t i = 0; !err && i < ARRAY_SIZE(kinds); i++) {
		size_t start;

		/* This NUL, or the buffer's own, ends any string of the section before. */
		buffer_append_byte(image, 0);
		start = image->size;
		err = append_kind(file, kinds[i], image);
		describe(&head, SECTION_FIRST_KIND + i, kinds[i], start, image->size - start);
	}
	if (!image->error)
		memcpy(image->data, &head, sizeof(head));
	return image->error ? image->error : err;
}

int dwarf_copy_open(struct dwarf_copy *copy, struct elf_file *file)
{
	int err;

	*copy = (struct dwarf_copy){ 0 };
	err = file->elf ? make_image(file, &copy->image) : -EBADMSG;
	if (err)
		return err;
	copy->elf = elf_memory(copy->image.data, copy->image.size);
	copy->dwarf = copy->elf ? dwarf_begin_elf(copy->elf, DWARF_C_READ, NULL) : NULL;
	return copy->dwarf ? 0 : -ENOMEM;
}

void dwarf_copy_close(struct dwarf_copy *copy)
{
	dwarf_end(copy->dwarf);
	elf_end(copy->elf);
	buffer_free(&copy->image);
}
