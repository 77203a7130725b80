#include "binary/elf/elf_symbols.h"

#define VERSION_HIDDEN 0x8000
#define MAX_ONE_NAME (4 * KIB)

static size_t record_size(const struct elf_file *file)
{
	return elf_file_word_size(file) == 4 ? sizeof(Elf32_Sym) : sizeof(Elf64_Sym);
}

static void find_by_section(struct elf_symbols *symbols, const GElf_Shdr *section)
{
	struct elf_file *file = symbols->file;
	const GElf_Shdr *names = elf_file_section_at(file, section->sh_link);

	if (!names || names->sh_type != SHT_STRTAB) {
		file->damaged = true;
		return;
	}
	symbols->names_offset = names->sh_offset;
	symbols->names_size = names->sh_size;
	if (section->sh_type == SHT_DYNSYM)
		elf_file_read_section(file, elf_file_section_of_type(file, SHT_GNU_versym),
				      &symbols->versions);
	symbols->offset = section->sh_offset;
	symbols->count = section->sh_size / record_size(file);
	/* What is compressed can't be read a little at a time. */
	if ((section->sh_flags | names->sh_flags) & SHF_COMPRESSED) {
		elf_file_read_section(file, names, &symbols->names);
		symbols->records.rest =
			elf_file_read_section(file, section, &symbols->records.chunk);
		symbols->count = 0;
	}
}

/* The value of a tag in the dynamic segment, or 0. */
static uint64_t dynamic_value(const struct elf_file *file, struct reader tags, uint64_t wanted)
{
	while (reader_left(&tags)) {
		uint64_t tag = reader_uint(&tags, elf_file_word_size(file));
		uint64_t value = reader_uint(&tags, elf_file_word_size(file));

		if (tag == wanted || tag == DT_NULL)
			return tag == wanted ? value : 0;
	}
	return 0;
}

/* The offset in the file of what a tag points to, or 0. */
static uint64_t dynamic_offset(const struct elf_file *file, struct reader tags, uint64_t tag)
{
	uint64_t address = dynamic_value(file, tags, tag);
	const GElf_Phdr *segment = address ? elf_file_segment_at(file, address) : NULL;

	return segment ? address - segment->p_vaddr + segment->p_offset : 0;
}

/* Nothing states the table's size, but linkers put another of these tables right after it. */
static uint64_t dynamic_table_end(const struct elf_file *file, struct reader tags, uint64_t start)
{
	static const uint64_t neighbours[] = { DT_STRTAB,  DT_HASH,   DT_GNU_HASH, DT_VERSYM,
					       DT_VERNEED, DT_VERDEF, DT_RELA,	   DT_JMPREL };
	uint64_t end = start;

	for (size_t i = 0; i < ARRAY_SIZE(neighbours); i++) {
		uint64_t offset = dynamic_offset(file, tags, neighbours[i]);

		if (offset > start && (end == start || offset < end))
			end = offset;
	}
	return end;
}

/* For a file whose section headers were stripped or cut off. */
static void find_by_segment(struct elf_symbols *symbols)
{
	struct elf_file *file = symbols->file;
	struct reader tags = { .failed = true };
	struct buffer bytes = { 0 };
	uint64_t start;

	array_for_each(segment, &file->segments)
		if (segment->p_type == PT_DYNAMIC && !bytes.size)
			tags = elf_file_read(file, segment->p_offset, segment->p_filesz, &bytes);
	start = dynamic_offset(file, tags, DT_SYMTAB);
	if (start) {
		symbols->names_offset = dynamic_offset(file, tags, DT_STRTAB);
		symbols->names_size = dynamic_value(file, tags, DT_STRSZ);
		symbols->offset = start;
		symbols->count = (dynamic_table_end(file, tags, start) - start) / record_size(file);
	}
	buffer_free(&bytes);
}

void elf_symbols_open(struct elf_symbols *symbols, struct elf_file *file, unsigned int type)
{
	const GElf_Shdr *section = elf_file_section_of_type(file, type);

	*symbols = (struct elf_symbols){ .file = file };
	if (section)
		find_by_section(symbols, section);
	else if (type == SHT_DYNSYM && !file->sections.count)
		find_by_segment(symbols);
	symbols->records.file = file;
	symbols->records.offset = symbols->offset;
	symbols->records.count = symbols->count;
	symbols->records.record_size = record_size(file);
}

void elf_symbols_close(struct elf_symbols *symbols)
{
	buffer_free(&symbols->records.chunk);
	buffer_free(&symbols->names);
	buffer_free(&symbols->versions);
	buffer_free(&symbols->one_name);
}

static bool parse(struct elf_symbols *symbols, struct reader *record, uint64_t position,
		  struct elf_symbol *symbol)
{
	struct reader versions = reader_of(symbols->versions.data, symbols->versions.size);
	bool narrow = elf_file_word_size(symbols->file) == 4;
	uint32_t name = reader_u32(record);
	uint8_t info;

	if (narrow) {
		symbol->value = reader_u32(record);
		symbol->size = reader_u32(record);
	}
	info = reader_u8(record);
	reader_bytes(record, 1);
	symbol->section = reader_u16(record);
	if (!narrow) {
		symbol->value = reader_u64(record);
		symbol->size = reader_u64(record);
	}
	symbol->type = GELF_ST_TYPE(info);
	symbol->binding = GELF_ST_BIND(info);
	symbol->name = name < symbols->names.size ? symbols->names.data + name : "";
	if (name >= symbols->names.size)
		symbols->file->damaged = true;
	reader_seek(&versions, position * sizeof(uint16_t));
	symbol->old_version = reader_u16(&versions) & VERSION_HIDDEN;
	return !record->failed;
}

bool elf_symbols_next(struct elf_symbols *symbols, struct elf_symbol *symbol)
{
	struct reader record;

	if (!symbols->position && symbols->count)
		elf_file_read(symbols->file, symbols->names_offset, symbols->names_size,
			      &symbols->names);
	return symbols->names.size && elf_records_next(&symbols->records, &record) &&
	       parse(symbols, &record, symbols->position++, symbol);
}

const char *elf_symbols_name_at(struct elf_symbols *symbols, uint64_t position)
{
	size_t size = record_size(symbols->file);
	struct reader bytes;
	uint32_t name;

	if (position >= symbols->count)
		return NULL;
	bytes = elf_file_read(symbols->file, symbols->offset + position * size, size,
			      &symbols->one_name);
	name = reader_u32(&bytes);
	if (bytes.failed || name >= symbols->names_size)
		return NULL;
	if (name < symbols->names.size)
		return symbols->names.data + name;
	bytes = elf_file_read(symbols->file, symbols->names_offset + name,
			      MIN(symbols->names_size - name, MAX_ONE_NAME), &symbols->one_name);
	return reader_string(&bytes);
}

/* sh_info is the number of local symbols, which come first. */
static uint64_t count_globals(const struct elf_file *file, unsigned int type)
{
	const GElf_Shdr *table = elf_file_section_of_type(file, type);
	uint64_t count = table ? table->sh_size / record_size(file) : 0;

	return count && count > table->sh_info ? count - table->sh_info : 0;
}

bool elf_symbols_repeat_dynsym(const struct elf_file *file)
{
	uint64_t dynamic = count_globals(file, SHT_DYNSYM);

	/* Linkers leave a few out, such as aliases of copied variables. */
	return count_globals(file, SHT_SYMTAB) >= dynamic - dynamic / 256;
}
