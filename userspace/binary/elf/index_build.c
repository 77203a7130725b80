#include "binary/elf/index_build.h"

#include <errno.h>
#include <malloc.h>

#include "binary/elf/elf_links.h"
#include "binary/elf/lines.h"
#include "binary/elf/mini_debug.h"
#include "binary/elf/plt.h"
#include "binary/elf/tail_jumps.h"
#include "binary/index/index.h"
#include "binary/unwind/go_table.h"
#include "binary/unwind/unwind_table.h"

struct build {
	const struct index_inputs *inputs;
	struct elf_file file, debug;
	struct unwind_table unwind;
	struct index_writer writer;
};

/* Opening anew frees the sections that libelf has read, so that each step's peak stands alone. */
static int reopen_files(struct build *build)
{
	const struct index_inputs *inputs = build->inputs;
	unsigned int *flaws = &build->writer.header.flaws;

	*flaws |= (build->file.damaged ? INDEX_FLAW_DAMAGED : 0) |
		  (build->debug.damaged ? INDEX_FLAW_DEBUG_DAMAGED : 0);
	elf_file_close(&build->file);
	elf_file_close(&build->debug);
	malloc_trim(0);
	if (inputs->debug_fd >= 0 && elf_file_open(&build->debug, inputs->debug_fd))
		*flaws |= INDEX_FLAW_DEBUG_DAMAGED;
	return elf_file_open(&build->file, inputs->fd);
}

static int write_segments(struct build *build)
{
	struct index_header *header = &build->writer.header;
	const uint32_t *count = &header->tables[INDEX_SEGMENTS].count;
	struct elf_links links;

	index_writer_begin(&build->writer, INDEX_SEGMENTS);
	array_for_each(load, &build->file.segments) {
		struct index_segment segment = { load->p_offset, load->p_filesz, load->p_vaddr };

		if (load->p_type != PT_LOAD || !load->p_filesz || *count == INDEX_MAX_SEGMENTS)
			continue;
		if (load->p_offset + load->p_filesz > build->file.size)
			build->file.damaged = true;
		index_writer_append(&build->writer, &segment, 1);
	}
	elf_links_read(&links, &build->file);
	memcpy(header->build_id, links.build_id, sizeof(header->build_id));
	return *count ? 0 : -ENOEXEC;
}

static int write_unwind_table(struct build *build)
{
	struct unwind_table *table = &build->unwind;
	struct index_writer *writer = &build->writer;
	int err = unwind_table_build(table, build->file.elf, build->debug.elf);

	if (err == -ENOMEM)
		return err;
	/* -ENOEXEC: a program for another architecture, which still has names. */
	if ((err && err != -ENOEXEC) || table->damaged)
		build->file.damaged = true;
	writer->header.unwind_sources = table->sources;
	/* Rules past the last that a row can name are read as UNWIND_UNSUPPORTED. */
	index_writer_begin(writer, INDEX_RULES);
	for (uint32_t id = 0; id < MIN(intern_count(&table->rules), UINT16_MAX); id++)
		index_writer_append(writer, intern_data(&table->rules, id), 1);
	index_writer_begin(writer, INDEX_ROWS);
	array_for_each(row, &table->rows)
		index_writer_add(writer, table->base + row->address,
				 &(uint16_t){ MIN(row->rule, UINT16_MAX) });
	array_free(&table->rows);
	index_writer_begin(writer, INDEX_ENTRIES);
	array_for_each(entry, &table->entries)
		index_writer_add(writer, table->base + entry->start, &entry->size);
	return 0;
}

static int add_go_function(const struct go_function *function, void *set)
{
	symbol_set_add_fallback(set, function->start, function->size, function->name, "");
	return 0;
}

static int add_go_functions(struct build *build, struct symbol_set *set)
{
	size_t before = set->functions.count;
	int err = go_table_for_each(build->file.elf, add_go_function, set);

	if (set->functions.count > before)
		build->writer.header.name_sources |= INDEX_NAMES_GO;
	return err;
}

static bool add_table(struct build *build, struct symbol_set *set, struct elf_symbols *table,
		      enum index_name_source source)
{
	bool has_functions = symbol_set_add_table(set, table);

	if (has_functions)
		build->writer.header.name_sources |= source;
	return has_functions;
}

static int write_symbols(struct build *build)
{
	struct elf_symbols symtab, dynsym, debug_symtab, mini_symtab;
	struct elf_file *file = &build->file, mini = { 0 };
	struct buffer mini_image = { 0 };
	struct symbol_set set = { 0 };
	int err;

	mini_debug_open(file, &mini, &mini_image);
	elf_symbols_open(&symtab, file, SHT_SYMTAB);
	elf_symbols_open(&dynsym, file, SHT_DYNSYM);
	elf_symbols_open(&debug_symtab, &build->debug, SHT_SYMTAB);
	elf_symbols_open(&mini_symtab, &mini, SHT_SYMTAB);
	if (!add_table(build, &set, &symtab, INDEX_NAMES_SYMTAB) || file->damaged ||
	    !elf_symbols_repeat_dynsym(file))
		add_table(build, &set, &dynsym, INDEX_NAMES_DYNSYM);
	add_table(build, &set, &debug_symtab, INDEX_NAMES_DEBUG_FILE);
	add_table(build, &set, &mini_symtab, INDEX_NAMES_MINI_DEBUG);
	if (build->inputs->is_vdso)
		tail_jumps_name_vdso(&set, file->elf, &build->unwind);
	tail_jumps_note_threading(&set, file->elf, &build->unwind);
	plt_add_stubs(&set, &dynsym);
	err = add_go_functions(build, &set);
	if (!err)
		err = symbol_set_write(&set, &build->unwind, &build->writer);
	symbol_set_free(&set);
	elf_symbols_close(&symtab);
	elf_symbols_close(&dynsym);
	elf_symbols_close(&debug_symtab);
	elf_symbols_close(&mini_symtab);
	elf_file_close(&mini);
	buffer_free(&mini_image);
	return err;
}

static int write_lines(struct build *build)
{
	struct elf_file *dwarf = elf_file_has_dwarf(&build->file) ? &build->file : &build->debug;
	struct index_header *header = &build->writer.header;
	bool has_dwarf = elf_file_has_dwarf(dwarf), has_alt = build->inputs->alt_fd >= 0;
	struct elf_file alt = { 0 };
	struct lines lines;

	if (!build->inputs->lines || !(has_dwarf || header->name_sources & INDEX_NAMES_GO))
		return 0;
	if (has_alt)
		(void)elf_file_open(&alt, build->inputs->alt_fd);
	lines_start(&lines, &build->writer);
	if (has_dwarf)
		lines_read_dwarf(&lines, &build->file, dwarf, has_alt ? &alt : NULL);
	else
		lines_read_go(&lines, &build->file);
	elf_file_close(&alt);
	if (!lines_finish(&lines))
		header->name_sources |= has_dwarf ? INDEX_NAMES_LINES : 0;
	else if (has_dwarf || lines.error == -ENOMEM)
		header->flaws |= INDEX_FLAW_NO_LINES;
	return 0;
}

int index_build(const struct index_inputs *inputs, int out_fd)
{
	static int (*const steps[])(struct build *) = { write_segments, write_unwind_table,
							write_symbols, write_lines };
	struct build build = { .inputs = inputs };
	int err, write_err;

	index_writer_start(&build.writer, out_fd);
	build.writer.header.flaws = inputs->flaws;
	err = reopen_files(&build);
	for (size_t i = 0; !err && i < ARRAY_SIZE(steps); i++) {
		err = steps[i](&build);
		if (!err)
			err = reopen_files(&build);
	}
	write_err = index_writer_finish(&build.writer);
	unwind_table_free(&build.unwind);
	elf_file_close(&build.file);
	elf_file_close(&build.debug);
	return err ? err : write_err;
}
