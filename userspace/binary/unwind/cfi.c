#include "binary/unwind/cfi.h"

#include <dwarf.h>
#include <errno.h>

#include "base/macros.h"
#include "binary/compression.h"
#include "binary/unwind/cfi_program.h"

#define LENGTH_IS_64_BITS 0xffffffff
/* Real ones have some 30 bytes. A huge one would be parsed again and again. */
#define LONGEST_CIE 1024
#define CACHED_CIES 8

/* A CIE holds what functions have in common; an FDE describes one of them. */
struct record {
	struct reader body; /* positions in it are those of the section */
	bool is_cie;
	uint64_t cie_offset;
};

struct fde_place {
	uint32_t start, offset;
};

struct cached_cie {
	bool is_valid;
	uint64_t offset;
	struct cfi_cie cie;
};

struct section {
	struct reader bytes;
	uint64_t address;
	enum unwind_source source;
	const struct code_image *image;
	struct cached_cie cies[CACHED_CIES];
	size_t cies_read;
};

/* Returns 1 and moves on, 0 for a terminator, or -EINVAL. */
static int read_record(const struct section *section, struct reader *bytes, struct record *record)
{
	uint64_t length = reader_u32(bytes), id;
	bool is_wide = length == LENGTH_IS_64_BITS;
	size_t start;

	if (is_wide)
		length = reader_u64(bytes);
	start = bytes->position;
	if (!reader_bytes(bytes, length))
		return -EINVAL;
	if (!length)
		return 0;
	record->body = (struct reader){ bytes->data, bytes->position, start, false };
	if (section->source == UNWIND_FROM_EH_FRAME) {
		id = reader_u32(&record->body);
		record->is_cie = !id;
		record->cie_offset = start - id;
	} else {
		id = reader_uint(&record->body, is_wide ? 8 : 4);
		record->is_cie = id == (is_wide ? UINT64_MAX : UINT32_MAX);
		record->cie_offset = id;
	}
	return 1;
}

static bool read_record_at(const struct section *section, uint64_t offset, struct record *record)
{
	struct reader bytes = section->bytes;

	reader_seek(&bytes, offset);
	return read_record(section, &bytes, record) > 0;
}

static bool read_augmentation(struct cfi_cie *cie, const char *letters, struct reader *body)
{
	struct reader data;

	if (!*letters)
		return true;
	if (*letters != 'z')
		return false;
	cie->has_augmentation = true;
	data = reader_slice(body, reader_uleb(body));
	while (*++letters) {
		if (*letters == 'R')
			cie->encoding = reader_u8(&data);
		else if (*letters == 'L')
			reader_bytes(&data, 1);
		else if (*letters == 'P')
			cfi_read_pointer(&data, reader_u8(&data) & CFI_POINTER_FORMAT, 0);
		else if (*letters == 'S')
			cie->is_signal_frame = true;
		else if (*letters != 'B' && *letters != 'G') /* arm64's signing key and tags */
			return false;
	}
	return !data.failed;
}

static bool read_cie(const struct section *section, uint64_t offset, struct cfi_cie *cie)
{
	struct record record;
	struct reader *body = &record.body;
	const char *augmentation;
	uint8_t version;

	if (!read_record_at(section, offset, &record) || !record.is_cie ||
	    reader_left(body) > LONGEST_CIE)
		return false;
	*cie = (struct cfi_cie){ .section_address = section->address };
	version = reader_u8(body);
	augmentation = reader_string(body);
	if (version != 1 && version != 3 && version != 4)
		return false;
	if (version == 4 && (reader_u8(body) != sizeof(uint64_t) || reader_u8(body)))
		return false;
	cie->code_factor = reader_uleb(body);
	cie->data_factor = reader_sleb(body);
	cie->return_column = version == 1 ? reader_u8(body) : reader_uleb(body);
	return read_augmentation(cie, augmentation, body) && !body->failed &&
	       cfi_program_start(cie, *body);
}

static const struct cfi_cie *find_cie(struct section *section, uint64_t offset)
{
	struct cached_cie *cached;

	for (cached = section->cies; cached < section->cies + CACHED_CIES; cached++)
		if (cached->is_valid && cached->offset == offset)
			return &cached->cie;
	cached = &section->cies[section->cies_read++ % CACHED_CIES];
	cached->offset = offset;
	cached->is_valid = read_cie(section, offset, &cached->cie);
	return cached->is_valid ? &cached->cie : NULL;
}

/* Leaves the body at its instructions. Returns NULL if the record is damaged. */
static const struct cfi_cie *read_fde(struct section *section, struct record *record,
				      struct code_range *range)
{
	const struct cfi_cie *cie = find_cie(section, record->cie_offset);
	struct reader *body = &record->body;

	if (!cie)
		return NULL;
	range->start = cfi_read_pointer(body, cie->encoding, section->address);
	range->end = range->start + cfi_read_pointer(body, cie->encoding & CFI_POINTER_FORMAT, 0);
	if (cie->has_augmentation)
		reader_bytes(body, reader_uleb(body));
	return body->failed ? NULL : cie;
}

/*
 * Linkers leave the FDEs of discarded functions behind, at address 0. A signal trampoline's starts
 * a byte early, which may be outside its section.
 */
static bool is_live(const struct section *section, const struct code_range *range)
{
	const struct code_range *code = code_ranges_find(&section->image->code, range->end - 1);

	return code && range->start >= section->image->base && range->start < range->end &&
	       range->start && range->start + 1 >= code->start;
}

static int compare_places(const void *a, const void *b)
{
	return COMPARE(((const struct fde_place *)a)->start, ((const struct fde_place *)b)->start);
}

static void add_rows(struct section *section, uint32_t offset, struct unwind_layer *layer)
{
	const struct cfi_cie *cie;
	struct code_range range;
	struct record record;

	if (!read_record_at(section, offset, &record))
		return;
	cie = read_fde(section, &record, &range);
	if (!cie)
		return;
	if (!cfi_program_run(cie, record.body, range.start, range.end, layer))
		layer->table->damaged++;
	unwind_layer_add_entry(layer, range.start, range.end);
}

/* Sorts the FDEs, which are few, so that the rows, which are many, come out in order. */
static int read_section(struct unwind_table *table, struct section *section)
{
	struct unwind_layer layer = { .table = table };
	struct reader bytes = section->bytes;
	ARRAY(struct fde_place) places = { 0 };

	while (!layer.error && reader_left(&bytes) && bytes.position <= UINT32_MAX) {
		struct fde_place place = { .offset = bytes.position };
		struct code_range range;
		struct record record;
		int found = read_record(section, &bytes, &record);

		if (!found || (found > 0 && record.is_cie))
			continue;
		if (found < 0 || !read_fde(section, &record, &range)) {
			table->damaged++;
		} else if (is_live(section, &range)) {
			place.start = range.start - table->base;
			layer.error = array_push(&places, place);
		}
	}
	array_sort(&places, compare_places);
	array_for_each(place, &places)
		if (!layer.error)
			add_rows(section, place->offset, &layer);
	array_free(&places);
	return unwind_layer_fill_gaps(&layer, section->source);
}

/* With no section headers, only the search table tells where the last FDE is. */
static struct reader find_by_segment(const struct code_image *image, uint64_t *address)
{
	const GElf_Phdr *segment = code_image_segment(image, PT_GNU_EH_FRAME);
	uint8_t version, pointer_encoding, count_encoding, table_encoding;
	uint64_t count, last = 0;
	struct reader header, length;

	if (!segment)
		return reader_of(NULL, 0);
	header = code_image_read(image, segment->p_vaddr, segment->p_filesz);
	version = reader_u8(&header);
	pointer_encoding = reader_u8(&header);
	count_encoding = reader_u8(&header);
	table_encoding = reader_u8(&header);
	*address = cfi_read_pointer(&header, pointer_encoding, segment->p_vaddr);
	count = cfi_read_pointer(&header, count_encoding, segment->p_vaddr);
	if (version != 1 || header.failed || table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return reader_of(NULL, 0);
	for (; count && reader_bytes(&header, sizeof(int32_t)); count--) {
		uint64_t fde = segment->p_vaddr + (int32_t)reader_u32(&header);

		last = MAX(last, fde);
	}
	if (last < *address)
		return reader_of(NULL, 0);
	length = code_image_read(image, last, sizeof(uint32_t));
	return code_image_read(image, *address,
			       last - *address + sizeof(uint32_t) + reader_u32(&length));
}

int cfi_read_eh_frame(struct unwind_table *table, const struct code_image *image)
{
	struct section section = { .source = UNWIND_FROM_EH_FRAME, .image = image };

	section.bytes = code_image_section(image->elf, ".eh_frame", &section.address);
	if (!section.bytes.size)
		section.bytes = find_by_segment(image, &section.address);
	return read_section(table, &section);
}

int cfi_read_debug_frame(struct unwind_table *table, const struct code_image *image, Elf *holder)
{
	struct section section = { .source = UNWIND_FROM_DEBUG_FRAME, .image = image };
	const char *name = ".debug_frame";
	struct buffer unpacked = { 0 };
	GElf_Shdr header;
	int err = 0;

	if (!code_image_find_section(holder, name, &header))
		name = ".zdebug_frame";
	section.bytes = code_image_section(holder, name, &section.address);
	if (section.bytes.size && code_image_find_section(holder, name, &header) &&
	    compression_is_used(&header, name)) {
		err = compression_unpack(holder, &header, section.bytes, &unpacked);
		section.bytes = reader_of(unpacked.data, unpacked.size);
	}
	table->damaged += err == -EBADMSG;
	if (err != -ENOMEM)
		err = read_section(table, &section);
	buffer_free(&unpacked);
	return err;
}
