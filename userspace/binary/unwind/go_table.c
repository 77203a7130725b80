#include "binary/unwind/go_table.h"

#include <errno.h>

#include "base/macros.h"
#include "bpf/unwind_rule.h"

#define MAGIC_1_2 0xfffffffb
#define MAGIC_1_16 0xfffffffa
#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

#ifdef UNWIND_X86_64
#define PC_QUANTUM 1
#else
#define PC_QUANTUM 4
#endif

#define WORD sizeof(uint64_t)
#define HEADER_TEXT_START (3 * WORD)
#define MODULE_TEXT_START (22 * WORD)
#define LONGEST_NAME (64 * KIB)

struct go_table {
	uint32_t magic;
	uint64_t count, text_start;
	size_t field_size; /* of each half of an entry of the directory */
	struct reader directory, functions, names, values;
};

static struct reader from_offset(struct reader bytes, uint64_t offset)
{
	reader_seek(&bytes, offset);
	return reader_slice(&bytes, reader_left(&bytes));
}

/* Go 1.26 took it out of the header, and gave the runtime's record of the module a section. */
static uint64_t find_text_start(const struct code_image *image, uint64_t header_address)
{
	GElf_Shdr module;

	if (code_image_find_section(image->elf, ".go.module", &module))
		return code_image_pointer(image, module.sh_addr + MODULE_TEXT_START);
	return code_image_pointer(image, header_address + HEADER_TEXT_START);
}

static bool read_header(struct go_table *table, struct reader bytes)
{
	struct reader header = bytes;
	bool has_offsets;

	*table = (struct go_table){ .magic = reader_u32(&header), .field_size = WORD };
	has_offsets = table->magic == MAGIC_1_18 || table->magic == MAGIC_1_20;
	if ((!has_offsets && table->magic != MAGIC_1_16 && table->magic != MAGIC_1_2) ||
	    reader_u16(&header) || reader_u8(&header) != PC_QUANTUM || reader_u8(&header) != WORD)
		return false;
	table->count = reader_u64(&header);
	if (table->magic == MAGIC_1_2) {
		table->directory = from_offset(header, header.position);
		table->functions = table->names = table->values = bytes;
	} else {
		reader_bytes(&header, has_offsets ? 2 * WORD : WORD); /* files, and text start */
		table->names = from_offset(bytes, reader_u64(&header));
		reader_bytes(&header, 2 * WORD); /* compilation units and files */
		table->values = from_offset(bytes, reader_u64(&header));
		table->directory = table->functions = from_offset(bytes, reader_u64(&header));
	}
	if (has_offsets)
		table->field_size = sizeof(uint32_t);
	return !header.failed && table->count && !table->names.failed && !table->values.failed &&
	       table->count < reader_left(&table->directory) / (2 * table->field_size);
}

static bool open_at(struct go_table *table, const struct code_image *image, struct reader bytes,
		    uint64_t address)
{
	struct reader directory;

	if (!read_header(table, bytes))
		return false;
	if (table->field_size != WORD)
		table->text_start = find_text_start(image, address);
	directory = table->directory;
	return code_ranges_find(&image->code,
				table->text_start + reader_uint(&directory, table->field_size));
}

/* A C linker that makes a PIE leaves the table somewhere among the relocated data. */
static bool search_relocated_data(struct go_table *table, const struct code_image *image)
{
	unsigned int tries = 4;
	struct reader bytes;
	GElf_Shdr header;
	uint64_t address;

	if (!code_image_find_section(image->elf, ".go.buildinfo", &header) &&
	    !code_image_find_section(image->elf, ".note.go.buildid", &header))
		return false;
	bytes = code_image_section(image->elf, ".data.rel.ro", &address);
	for (size_t offset = 0; tries && offset < bytes.size; offset += WORD) {
		if (!read_header(table, from_offset(bytes, offset)))
			continue;
		if (open_at(table, image, from_offset(bytes, offset), address + offset))
			return true;
		tries--;
	}
	return false;
}

static bool find_table(struct go_table *table, const struct code_image *image)
{
	static const char *const sections[] = { ".gopclntab", ".data.rel.ro.gopclntab" };

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		uint64_t address;
		struct reader bytes = code_image_section(image->elf, sections[i], &address);

		if (bytes.size)
			return open_at(table, image, bytes, address);
	}
	return search_relocated_data(table, image);
}

struct go_height go_heights_start(const struct go_function *function)
{
	return (struct go_height){ function->start, function->start, -1 };
}

bool go_heights_next(struct reader *heights, struct go_height *height)
{
	uint32_t zigzag = reader_uleb(heights), length;

	if (!zigzag)
		return false;
	length = reader_uleb(heights);
	height->bytes = (int32_t)((uint32_t)height->bytes + ((zigzag >> 1) ^ (0 - (zigzag & 1))));
	height->start = height->end;
	height->end += (uint64_t)length * PC_QUANTUM;
	return length != 0;
}

/* The directory counts padding in; the heights end with the last instruction. */
static void trim_padding(struct go_function *function)
{
	struct go_height height = go_heights_start(function);
	struct reader heights = function->heights;

	while (height.end - function->start < function->size && go_heights_next(&heights, &height))
		;
	if (height.end > function->start)
		function->size = MIN(function->size, height.end - function->start);
}

static bool read_function(const struct go_table *table, uint64_t offset,
			  struct go_function *function)
{
	struct reader record = from_offset(table->functions, offset), name;
	uint32_t heights;

	reader_bytes(&record, table->field_size); /* the start again */
	name = from_offset(table->names, reader_u32(&record));
	name.size = MIN(name.size, LONGEST_NAME);
	function->name = reader_string(&name);
	reader_bytes(&record, 2 * sizeof(uint32_t)); /* arguments and deferreturn */
	heights = reader_u32(&record);
	function->heights = heights ? from_offset(table->values, heights) : reader_of(NULL, 0);
	if (table->magic != MAGIC_1_2) {
		/* Files, lines, tables, unit, in newer ones the first line, and the kind. */
		reader_bytes(&record, (table->magic == MAGIC_1_20 ? 5 : 4) * sizeof(uint32_t) + 1);
		function->flags = reader_u8(&record);
	}
	trim_padding(function);
	return !record.failed && !name.failed;
}

static int visit_functions(const struct go_table *table, const struct code_image *image,
			   go_function_visitor *visit, void *context)
{
	struct reader directory = table->directory;
	uint64_t next = table->text_start + reader_uint(&directory, table->field_size);
	int err = 0;

	for (uint64_t i = 0; !err && i < table->count; i++) {
		uint64_t offset = reader_uint(&directory, table->field_size);
		struct go_function function = { .start = next };
		const struct code_range *code = code_ranges_find(&image->code, next);

		next = table->text_start + reader_uint(&directory, table->field_size);
		if (next < function.start)
			break;
		function.size = code ? MIN(next, code->end) - function.start : 0;
		if (function.size && read_function(table, offset, &function))
			err = visit(&function, context);
	}
	return err;
}

int go_table_for_each(Elf *elf, go_function_visitor *visit, void *context)
{
	struct code_image image;
	struct go_table table;
	int err = code_image_open(&image, elf);

	if (err)
		return err == -ENOEXEC ? 0 : err;
	if (find_table(&table, &image))
		err = visit_functions(&table, &image, visit, context);
	code_image_close(&image);
	return err;
}
