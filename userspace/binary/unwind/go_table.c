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
#define MODULE_TREES_1_18 (38 * WORD)
#define MODULE_TREES_1_20 (40 * WORD)
#define MODULE_MOST_SIZE (64 * WORD)
#define LONGEST_NAME (64 * KIB)

/* Among the tables of runs that a function lists, and among its other data. */
#define CALLS_TABLE 2
#define TREE_DATA 3

struct go_table {
	uint32_t magic;
	uint64_t count, text_start;
	size_t field_size; /* of each half of an entry of the directory */
	struct reader directory, functions, names, values, units, files;
	const struct code_image *image;
	uint64_t address, size;
	uint64_t trees; /* the address of the trees of inlined calls, once it has been looked for */
	bool has_sought_trees;
};

static struct reader from_offset(struct reader bytes, uint64_t offset)
{
	reader_seek(&bytes, offset);
	return reader_slice(&bytes, reader_left(&bytes));
}

/* Or NULL. */
static const char *string_at(struct reader strings, uint64_t offset)
{
	struct reader bytes = from_offset(strings, offset);
	const char *text;

	bytes.size = MIN(bytes.size, LONGEST_NAME);
	text = reader_string(&bytes);
	return bytes.failed ? NULL : text;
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
		table->units = from_offset(bytes, reader_u64(&header));
		table->files = from_offset(bytes, reader_u64(&header));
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
	table->image = image;
	table->address = address;
	table->size = bytes.size;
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

struct go_run go_runs_start(const struct go_function *function)
{
	return (struct go_run){ function->start, function->start, -1 };
}

bool go_runs_next(struct reader *runs, struct go_run *run)
{
	uint32_t zigzag = reader_uleb(runs), length;

	/* Only the first step may leave the value as it is. */
	if (!zigzag && run->start != run->end)
		return false;
	length = reader_uleb(runs);
	run->value = (int32_t)((uint32_t)run->value + ((zigzag >> 1) ^ (0 - (zigzag & 1))));
	run->start = run->end;
	run->end += (uint64_t)length * PC_QUANTUM;
	return length != 0;
}

const char *go_function_file(const struct go_function *function, int32_t number)
{
	struct reader entry = from_offset(function->table->units,
					  ((uint64_t)function->unit + number) * sizeof(uint32_t));
	uint32_t offset = reader_u32(&entry);

	return number < 0 || entry.failed ? NULL : string_at(function->table->files, offset);
}

/* Only the runtime's record of the module tells. Go 1.26 moved the trees into the table. */
static uint64_t find_trees(const struct go_table *table)
{
	const struct code_image *image = table->image;
	GElf_Shdr section;
	uint64_t module;

	if (code_image_find_section(image->elf, ".go.module", &section)) {
		for (uint64_t at = MODULE_TREES_1_20; at < MODULE_MOST_SIZE; at += WORD) {
			uint64_t pointer = code_image_pointer(image, section.sh_addr + at);

			if (pointer - table->address < table->size)
				return pointer;
		}
		return 0;
	}
	module = code_image_find_pointer(image, ".noptrdata", table->address);
	if (!module || code_image_pointer(image, module + MODULE_TEXT_START) != table->text_start)
		return 0;
	return code_image_pointer(image, module + (table->magic == MAGIC_1_20 ? MODULE_TREES_1_20 :
										MODULE_TREES_1_18));
}

bool go_function_calls(const struct go_function *function, struct go_call *calls, size_t count)
{
	struct go_table *table = function->table;
	bool is_new = table->magic == MAGIC_1_20;
	struct reader tree;

	if (!table->has_sought_trees)
		table->trees = find_trees(table);
	table->has_sought_trees = true;
	if (!table->trees || function->tree == UINT32_MAX)
		return false;
	tree = code_image_read(table->image, table->trees + function->tree,
			       count * (is_new ? 4 : 5) * sizeof(uint32_t));
	for (struct go_call *call = calls; call < calls + count; call++) {
		const char *before;
		uint32_t name;

		reader_bytes(&tree, (is_new ? 1 : 3) * sizeof(uint32_t));
		name = reader_u32(&tree);
		before = name ? string_at(table->names, name - 1) : "";
		call->name = string_at(table->names, name);
		call->site = function->start + reader_u32(&tree);
		call->first_line = is_new ? reader_u32(&tree) : 0;
		if (tree.failed || !call->name || !before || *before ||
		    (!name && call->site == function->start) ||
		    call->site - function->start >= function->size)
			return false;
	}
	return true;
}

/* The directory counts padding in; the heights end with the last instruction. */
static void trim_padding(struct go_function *function)
{
	struct go_run height = go_runs_start(function);
	struct reader heights = function->heights;

	while (height.end - function->start < function->size && go_runs_next(&heights, &height))
		;
	if (height.end > function->start)
		function->size = MIN(function->size, height.end - function->start);
}

static struct reader read_runs(const struct go_table *table, struct reader *record)
{
	uint32_t offset = reader_u32(record);

	return offset ? from_offset(table->values, offset) : reader_of(NULL, 0);
}

/* What follows the heights, from Go 1.16 on. */
static void read_details(const struct go_table *table, struct reader *record,
			 struct go_function *function)
{
	struct reader files = read_runs(table, record), lines = read_runs(table, record), rest;
	uint64_t table_count = reader_u32(record), data_count;

	function->unit = reader_u32(record);
	function->first_line = table->magic == MAGIC_1_20 ? reader_u32(record) : 0;
	reader_bytes(record, 1); /* the kind */
	function->flags = reader_u8(record);
	if (table->magic == MAGIC_1_16)
		return;
	rest = *record;
	data_count = reader_u16(&rest) >> 8;
	function->files = files;
	function->lines = lines;
	rest = from_offset(rest, rest.position + CALLS_TABLE * sizeof(uint32_t));
	if (table_count > CALLS_TABLE)
		function->calls = read_runs(table, &rest);
	rest = from_offset(*record, record->position + sizeof(uint16_t) +
					    (table_count + TREE_DATA) * sizeof(uint32_t));
	function->tree = data_count > TREE_DATA ? reader_u32(&rest) : UINT32_MAX;
}

static bool read_function(const struct go_table *table, uint64_t offset,
			  struct go_function *function)
{
	struct reader record = from_offset(table->functions, offset);

	reader_bytes(&record, table->field_size); /* the start again */
	function->name = string_at(table->names, reader_u32(&record));
	reader_bytes(&record, 2 * sizeof(uint32_t)); /* arguments and deferreturn */
	function->heights = read_runs(table, &record);
	if (table->magic != MAGIC_1_2)
		read_details(table, &record, function);
	trim_padding(function);
	return !record.failed && function->name;
}

static int visit_functions(struct go_table *table, go_function_visitor *visit, void *context)
{
	struct reader directory = table->directory;
	uint64_t next = table->text_start + reader_uint(&directory, table->field_size);
	int err = 0;

	for (uint64_t i = 0; !err && i < table->count; i++) {
		uint64_t offset = reader_uint(&directory, table->field_size);
		struct go_function function = { .start = next, .table = table };
		const struct code_range *code = code_ranges_find(&table->image->code, next);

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
		err = visit_functions(&table, visit, context);
	code_image_close(&image);
	return err;
}
