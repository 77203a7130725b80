#include "binary/unwind/code_image.h"

#include <errno.h>

#include "base/macros.h"
#include "bpf/unwind_rule.h"

#ifdef UNWIND_X86_64
#define MACHINE EM_X86_64
#define RELOCATION_RELATIVE R_X86_64_RELATIVE
#else
#define MACHINE EM_AARCH64
#define RELOCATION_RELATIVE R_AARCH64_RELATIVE
#endif

#define PAGE_BYTES (16 * KIB)
#define MOST_SEGMENTS 256
#define MOST_DYNAMIC_BYTES (64 * KIB)
/* Keeps sums of an address and a size from wrapping. */
#define ADDRESS_LIMIT (1ULL << 62)

static bool is_code_segment(const GElf_Phdr *segment)
{
	return segment->p_type == PT_LOAD && (segment->p_flags & PF_X);
}

/* libelf does not tell a file's size, but it refuses to read past the end. */
static void cut_to_file(Elf *elf, GElf_Phdr *segment)
{
	uint64_t present = 0, size = segment->p_filesz;

	while (present < segment->p_filesz) {
		if (elf_getdata_rawchunk(elf, (int64_t)(segment->p_offset + size - 1), 1,
					 ELF_T_BYTE))
			present = size;
		else
			segment->p_filesz = size - 1;
		size = present + (segment->p_filesz - present + 1) / 2;
	}
}

static int read_segments(struct code_image *image)
{
	GElf_Phdr segment;

	image->base = ADDRESS_LIMIT;
	for (int i = 0; i < MOST_SEGMENTS && gelf_getphdr(image->elf, i, &segment); i++) {
		if ((segment.p_vaddr | segment.p_filesz | segment.p_offset) >= ADDRESS_LIMIT)
			continue;
		cut_to_file(image->elf, &segment);
		if (array_push(&image->segments, segment))
			return -ENOMEM;
		if (is_code_segment(&segment))
			image->base = MIN(image->base, segment.p_vaddr);
	}
	return image->base == ADDRESS_LIMIT ? -ENOEXEC : 0;
}

static const GElf_Phdr *segment_at(const struct code_image *image, uint64_t address)
{
	for (size_t i = 0; i < image->segments.count; i++) {
		const GElf_Phdr *segment = &image->segments.items[i];

		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			return segment;
	}
	return NULL;
}

static int add_code(struct code_image *image, uint64_t start, uint64_t size)
{
	const GElf_Phdr *segment = segment_at(image, start);
	uint64_t end;

	if (!segment || !is_code_segment(segment))
		return 0;
	end = start + MIN(size, segment->p_vaddr + segment->p_filesz - start);
	end = MIN(end, image->base + UINT32_MAX);
	return start < end ? array_push(&image->code, (struct code_range){ start, end }) : 0;
}

int code_ranges_compare(const void *a, const void *b)
{
	return COMPARE(((const struct code_range *)a)->start,
		       ((const struct code_range *)b)->start);
}

static void join_ranges(struct code_image *image)
{
	struct code_range *ranges = image->code.items;
	size_t kept = 0;

	array_sort(&image->code, code_ranges_compare);
	array_for_each(range, &image->code) {
		if (kept && range->start <= ranges[kept - 1].end)
			ranges[kept - 1].end = MAX(ranges[kept - 1].end, range->end);
		else
			ranges[kept++] = *range;
	}
	image->code.count = kept;
}

/* Sections say it better: some linkers put read-only data in the executable segment. */
static int find_code(struct code_image *image)
{
	GElf_Shdr header;
	int err = 0;

	for (Elf_Scn *section = NULL; !err && (section = elf_nextscn(image->elf, section));)
		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR))
			err = add_code(image, header.sh_addr, header.sh_size);
	if (!image->code.count)
		array_for_each(segment, &image->segments)
			if (!err && is_code_segment(segment))
				err = add_code(image, segment->p_vaddr, segment->p_filesz);
	join_ranges(image);
	return err;
}

int code_image_open(struct code_image *image, Elf *elf)
{
	const GElf_Ehdr *header = &image->header;
	int err;

	*image = (struct code_image){ .elf = elf };
	if (!gelf_getehdr(elf, &image->header) || header->e_machine != MACHINE ||
	    header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB)
		return -ENOEXEC;
	err = read_segments(image);
	if (!err)
		err = find_code(image);
	if (err)
		code_image_close(image);
	return err;
}

void code_image_close(struct code_image *image)
{
	array_free(&image->segments);
	array_free(&image->code);
	table_free(&image->pages);
}

const GElf_Phdr *code_image_segment(const struct code_image *image, uint32_t type)
{
	for (size_t i = 0; i < image->segments.count; i++)
		if (image->segments.items[i].p_type == type)
			return &image->segments.items[i];
	return NULL;
}

const struct code_range *code_ranges_find(const code_ranges *ranges, uint64_t address)
{
	size_t at = array_count_while(range, ranges, range->end <= address);

	return at < ranges->count && ranges->items[at].start <= address ? &ranges->items[at] : NULL;
}

static struct reader reader_of_data(const Elf_Data *data)
{
	return data && data->d_buf ? reader_of(data->d_buf, data->d_size) : reader_of(NULL, 0);
}

static Elf_Data *read_chunk(const struct code_image *image, const GElf_Phdr *segment,
			    uint64_t offset, uint64_t size)
{
	return elf_getdata_rawchunk(image->elf, (int64_t)(segment->p_offset + offset),
				    MIN(size, segment->p_filesz - offset), ELF_T_BYTE);
}

struct reader code_image_read(const struct code_image *image, uint64_t address, uint64_t size)
{
	const GElf_Phdr *segment = segment_at(image, address);

	return reader_of_data(
		segment ? read_chunk(image, segment, address - segment->p_vaddr, size) : NULL);
}

struct reader code_image_peek(struct code_image *image, uint64_t address)
{
	const GElf_Phdr *segment = segment_at(image, address);
	struct reader page;
	uint64_t offset;
	Elf_Data *data;

	if (!segment)
		return reader_of(NULL, 0);
	offset = (address - segment->p_vaddr) & ~(PAGE_BYTES - 1);
	data = table_get(&image->pages, segment->p_vaddr + offset);
	if (!data) {
		data = read_chunk(image, segment, offset, PAGE_BYTES + CODE_IMAGE_PEEK);
		if (!data || table_put(&image->pages, segment->p_vaddr + offset, data))
			return reader_of(NULL, 0);
	}
	page = reader_of_data(data);
	reader_seek(&page, address - segment->p_vaddr - offset);
	return reader_slice(&page, reader_left(&page));
}

uint64_t code_image_dynamic(const struct code_image *image, uint64_t tag)
{
	const GElf_Phdr *segment = code_image_segment(image, PT_DYNAMIC);
	struct reader entries;

	if (!segment)
		return 0;
	entries = reader_of_data(read_chunk(image, segment, 0, MOST_DYNAMIC_BYTES));
	for (;;) {
		uint64_t found = reader_u64(&entries), value = reader_u64(&entries);

		if (found == DT_NULL)
			return 0;
		if (found == tag)
			return value;
	}
}

static struct reader relocations_of(const struct code_image *image)
{
	return code_image_read(image, code_image_dynamic(image, DT_RELA),
			       code_image_dynamic(image, DT_RELASZ));
}

/* Some linkers leave the place of a pointer zero, and its value in the relocation alone. */
static bool next_relocation(struct reader *relocations, uint64_t *place, uint64_t *value)
{
	while (reader_left(relocations)) {
		uint64_t type;

		*place = reader_u64(relocations);
		type = reader_u64(relocations);
		*value = reader_u64(relocations);
		if (type == RELOCATION_RELATIVE)
			return true;
	}
	return false;
}

uint64_t code_image_pointer(const struct code_image *image, uint64_t address)
{
	struct reader bytes = code_image_read(image, address, sizeof(uint64_t));
	uint64_t value = reader_u64(&bytes), place;

	if (value || image->header.e_type != ET_DYN)
		return value;
	for (bytes = relocations_of(image); next_relocation(&bytes, &place, &value);)
		if (place == address)
			return value;
	return 0;
}

uint64_t code_image_find_pointer(const struct code_image *image, const char *section,
				 uint64_t value)
{
	uint64_t start, place, found;
	struct reader bytes = code_image_section(image->elf, section, &start);
	size_t size = bytes.size;

	for (place = start; reader_left(&bytes); place += sizeof(uint64_t))
		if (reader_u64(&bytes) == value)
			return place;
	for (bytes = relocations_of(image); next_relocation(&bytes, &place, &found);)
		if (found == value && place - start < size)
			return place;
	return 0;
}

Elf_Scn *code_image_find_section(Elf *elf, const char *name, GElf_Shdr *header)
{
	size_t names;

	if (!elf || elf_getshdrstrndx(elf, &names))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *found;

		if (!gelf_getshdr(section, header) || header->sh_type == SHT_NOBITS)
			continue;
		found = elf_strptr(elf, names, header->sh_name);
		if (found && !strcmp(found, name))
			return section;
	}
	return NULL;
}

struct reader code_image_section(Elf *elf, const char *name, uint64_t *address)
{
	GElf_Shdr header;
	Elf_Scn *section = code_image_find_section(elf, name, &header);

	*address = section ? header.sh_addr : 0;
	return reader_of_data(section ? elf_getdata(section, NULL) : NULL);
}
