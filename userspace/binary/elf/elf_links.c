#include "binary/elf/elf_links.h"

#include "base/text.h"
#include "binary/elf/elf_file.h"

#define HEX_DIGITS "0123456789abcdef"
#define MAX_NOTES_SIZE MIB

static void read_hex(struct reader *id, char out[ELF_BUILD_ID_SIZE])
{
	if (reader_left(id) * 2 >= ELF_BUILD_ID_SIZE)
		return;
	while (reader_left(id)) {
		uint8_t byte = reader_u8(id);

		*out++ = HEX_DIGITS[byte >> 4];
		*out++ = HEX_DIGITS[byte & 15];
	}
}

static void skip_padding(struct reader *reader, size_t alignment)
{
	reader_bytes(reader, -reader->position % alignment);
}

static void search_notes(struct elf_links *links, struct elf_file *file, uint64_t offset,
			 uint64_t size, uint64_t alignment)
{
	struct buffer bytes = { 0 };
	struct reader notes = elf_file_read(file, offset, MIN(size, MAX_NOTES_SIZE), &bytes);

	alignment = alignment == 8 ? 8 : 4;
	while (reader_left(&notes) && !links->build_id[0]) {
		uint32_t name_size = reader_u32(&notes), id_size = reader_u32(&notes);
		uint32_t type = reader_u32(&notes);
		struct reader name = reader_slice(&notes, name_size), id;

		skip_padding(&notes, alignment);
		id = reader_slice(&notes, id_size);
		skip_padding(&notes, alignment);
		if (type == NT_GNU_BUILD_ID && !strcmp(reader_string(&name), "GNU"))
			read_hex(&id, links->build_id);
	}
	buffer_free(&bytes);
}

/* A debug file's segments describe the file that it came from, so sections go first. */
static void read_build_id(struct elf_links *links, struct elf_file *file)
{
	array_for_each(section, &file->sections)
		if (section->header.sh_type == SHT_NOTE && !links->build_id[0])
			search_notes(links, file, section->header.sh_offset,
				     section->header.sh_size, section->header.sh_addralign);
	array_for_each(segment, &file->segments)
		if (segment->p_type == PT_NOTE && !file->sections.count)
			search_notes(links, file, segment->p_offset, segment->p_filesz,
				     segment->p_align);
}

/* Reads the file name that a link starts with, and returns the rest. */
static struct reader read_link(struct elf_file *file, const char *section, char *name, size_t size,
			       struct buffer *bytes)
{
	struct reader link =
		elf_file_read_section(file, elf_file_section_named(file, section), bytes);

	if (text_format(name, size, "%s", reader_string(&link)))
		name[0] = 0;
	return link;
}

/* DWARF 5's form of .gnu_debugaltlink. The file that it names has the same id in this section. */
static void read_supplement_link(struct elf_links *links, struct elf_file *file,
				 struct buffer *bytes)
{
	struct reader link =
		elf_file_read_section(file, elf_file_section_named(file, ".debug_sup"), bytes);
	bool is_supplement = reader_u16(&link) == 5 && reader_u8(&link);
	const char *path = reader_string(&link);
	struct reader id = reader_slice(&link, reader_uleb(&link));

	if (is_supplement && !links->build_id[0])
		read_hex(&id, links->build_id);
	else if (!is_supplement && !links->alt_build_id[0] &&
		 !text_format(links->alt_path, sizeof(links->alt_path), "%s", path))
		read_hex(&id, links->alt_build_id);
}

void elf_links_read(struct elf_links *links, struct elf_file *file)
{
	struct buffer bytes = { 0 };
	struct reader rest;

	memset(links, 0, sizeof(*links));
	read_build_id(links, file);
	rest = read_link(file, ".gnu_debuglink", links->debug_name, sizeof(links->debug_name),
			 &bytes);
	skip_padding(&rest, 4);
	links->debug_crc = reader_u32(&rest);
	rest = read_link(file, ".gnu_debugaltlink", links->alt_path, sizeof(links->alt_path),
			 &bytes);
	read_hex(&rest, links->alt_build_id);
	read_supplement_link(links, file, &bytes);
	links->has_dwarf = elf_file_has_dwarf(file);
	links->has_symtab = elf_file_section_of_type(file, SHT_SYMTAB) != NULL;
	links->is_damaged = file->damaged;
	links->has_code = elf_file_section_named(file, ".text") != NULL;
	array_for_each(section, &file->sections) {
		if (!strcmp(section->name, ".text")) {
			links->text_address = section->header.sh_addr;
			links->text_size = section->header.sh_size;
		}
	}
	buffer_free(&bytes);
}

static void keep_if_hex(char id[ELF_BUILD_ID_SIZE])
{
	id[ELF_BUILD_ID_SIZE - 1] = 0;
	if (strlen(id) < 4 || id[strspn(id, HEX_DIGITS)])
		id[0] = 0;
}

void elf_links_sanitize(struct elf_links *links)
{
	keep_if_hex(links->build_id);
	keep_if_hex(links->alt_build_id);
	links->debug_name[sizeof(links->debug_name) - 1] = 0;
	links->alt_path[sizeof(links->alt_path) - 1] = 0;
	if (strchr(links->debug_name, '/'))
		links->debug_name[0] = 0;
}
