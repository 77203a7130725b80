#include "binary/elf/lines.h"

#include <dwarf.h>
#include <errno.h>

#include "base/intern.h"
#include "base/text.h"
#include "binary/elf/dwarf_copy.h"

#define MAX_NESTING 256
#define MAX_HOPS 16

typedef ARRAY(struct index_range) range_list;

struct lines {
	const struct elf_file *file;
	struct index_writer *writer;
	struct intern texts;
	ARRAY(uint32_t) text_offsets;
	struct intern places;
	range_list lines, inlines;
	int error;

	/* Of the unit at hand. */
	Dwarf_Files *sources;
	range_list code;
	uint64_t discarded_end;
};

static void note(struct lines *lines, int result)
{
	if (result < 0)
		lines->error = result;
}

static uint32_t add_text(struct lines *lines, const char *text)
{
	size_t size = strlen(text) + 1;
	uint32_t id = 0;
	int added = intern_add(&lines->texts, text, size, &id);

	if (added > 0)
		added = array_push(&lines->text_offsets,
				   index_writer_append(lines->writer, text, size));
	note(lines, added);
	return id < lines->text_offsets.count ? lines->text_offsets.items[id] : 0;
}

static uint32_t add_source(struct lines *lines, const char *path)
{
	while (path && text_starts_with(path, "./"))
		path += 2;
	return add_text(lines, path ? path : "?");
}

/* A place is added after its caller, so an inner call has the higher number. */
static uint32_t add_place(struct lines *lines, const struct index_place *place)
{
	uint32_t id = 0;

	note(lines, intern_add(&lines->places, place, sizeof(*place), &id));
	return id;
}

static void add_range(struct lines *lines, range_list *list, uint64_t start, uint64_t end,
		      uint32_t value)
{
	if (start < end && end - start <= UINT32_MAX)
		note(lines, array_push(list, (struct index_range){ start, end - start, value }));
}

/* Rows often differ only in their column. */
static void add_line_range(struct lines *lines, uint64_t start, uint64_t end, uint32_t place)
{
	range_list *list = &lines->lines;

	if (list->count) {
		const struct index_range *last = &list->items[list->count - 1];

		if (last->value == place && last->start + last->size == start)
			start = list->items[--list->count].start;
	}
	add_range(lines, list, start, end, place);
}

/* Linkers leave the DWARF of functions that they discard, with a start of 0, 1 or -1. */
static bool is_code(const struct lines *lines, uint64_t address)
{
	const GElf_Phdr *segment = elf_file_segment_at(lines->file, address);

	return address > 1 && segment && (segment->p_flags & PF_X);
}

/* Returns whether any of the entry's ranges is code. */
static bool add_ranges(struct lines *lines, range_list *list, Dwarf_Die *die, uint32_t value)
{
	Dwarf_Addr base, start, end;
	size_t before = list->count;

	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
		if (is_code(lines, start))
			add_range(lines, list, start, end, value);
	return list->count > before;
}

/* As dwarf_attr_integrate(), but libdw 0.188 follows DWARF 5's references into the wrong file. */
static const char *string_of(Dwarf_Die *start, unsigned int attribute)
{
	Dwarf_Die die = *start;
	Dwarf_Attribute found;

	for (int hops = 0; hops < MAX_HOPS; hops++) {
		if (dwarf_attr(&die, attribute, &found))
			return dwarf_formstring(&found);
		if (!dwarf_attr(&die, DW_AT_abstract_origin, &found) &&
		    !dwarf_attr(&die, DW_AT_specification, &found))
			break;
		if (found.form == DW_FORM_ref_sup4 || found.form == DW_FORM_ref_sup8)
			found.form = DW_FORM_GNU_ref_alt;
		if (!dwarf_formref_die(&found, &die))
			break;
	}
	return NULL;
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned int attribute)
{
	Dwarf_Attribute found;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(die, attribute, &found), &number) ? 0 : number;
}

/* A mangled name has the class and the namespace. In C a linkage name is an internal alias. */
static const char *name_of(Dwarf_Die *die)
{
	const char *name = string_of(die, DW_AT_linkage_name);

	if (!name)
		name = string_of(die, DW_AT_MIPS_linkage_name);
	if (!name || !(text_starts_with(name, "_Z") || text_starts_with(name, "_R")))
		name = string_of(die, DW_AT_name);
	return name ? name : "?";
}

static uint32_t add_call(struct lines *lines, Dwarf_Die *die, uint32_t caller)
{
	const char *source =
		dwarf_filesrc(lines->sources, number_of(die, DW_AT_call_file), NULL, NULL);
	struct index_place place = { .line = number_of(die, DW_AT_call_line), .caller = caller };
	uint32_t call;

	place.source = add_source(lines, source);
	place.function = add_text(lines, name_of(die));
	call = add_place(lines, &place);
	add_ranges(lines, &lines->inlines, die, call);
	return call;
}

/* A discarded function's lines count up from 0, and may run into real code. */
static bool is_discarded(struct lines *lines, Dwarf_Die *function)
{
	Dwarf_Addr start, end;

	if (dwarf_lowpc(function, &start) || is_code(lines, start))
		return false;
	if (!start && !dwarf_highpc(function, &end))
		lines->discarded_end = MAX(lines->discarded_end, end);
	return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_NESTING */
static void find_calls(struct lines *lines, Dwarf_Die *parent, uint32_t caller, unsigned int depth)
{
	Dwarf_Die die;

	if (depth > MAX_NESTING || dwarf_child(parent, &die))
		return;
	do {
		switch (dwarf_tag(&die)) {
		case DW_TAG_inlined_subroutine:
			find_calls(lines, &die, add_call(lines, &die, caller), depth + 1);
			break;
		case DW_TAG_subprogram:
			if (!is_discarded(lines, &die))
				find_calls(lines, &die, INDEX_NO_CALLER, depth + 1);
			break;
		default:
			find_calls(lines, &die, caller, depth + 1);
		}
	} while (!lines->error && !dwarf_siblingof(&die, &die));
}

static int compare_starts(const void *left, const void *right)
{
	return COMPARE(((const struct index_range *)left)->start,
		       ((const struct index_range *)right)->start);
}

/* Adds the part of a row that lies in the unit's code. `next` is where to go on in that list. */
static void add_line(struct lines *lines, Dwarf_Line *row, uint64_t start, uint64_t end,
		     size_t *next)
{
	const struct index_range *code = lines->code.items;
	struct index_place place = { .caller = INDEX_NO_CALLER };
	int number;

	while (*next < lines->code.count && code[*next].start + code[*next].size <= start)
		++*next;
	if (*next == lines->code.count || start < code[*next].start ||
	    start <= lines->discarded_end || dwarf_lineno(row, &number))
		return;
	place.source = add_source(lines, dwarf_linesrc(row, NULL, NULL));
	place.line = number;
	add_line_range(lines, start, MIN(end, code[*next].start + code[*next].size),
		       add_place(lines, &place));
}

/*
 * The skeleton of a split unit lists no functions. Rows at 0 tell that some were discarded, and
 * their rows end where none of the unit's code does.
 */
static void find_discarded_rows(struct lines *lines, Dwarf_Lines *rows, size_t count)
{
	const struct index_range *code = lines->code.items, *last = code + lines->code.count - 1;
	Dwarf_Addr address;
	bool is_end;

	if (!count || dwarf_lineaddr(dwarf_onesrcline(rows, 0), &address) || address)
		return;
	for (size_t i = 0; i < count; i++) {
		Dwarf_Line *row = dwarf_onesrcline(rows, i);

		if (dwarf_lineendsequence(row, &is_end) || !is_end || dwarf_lineaddr(row, &address))
			continue;
		while (code < last && code->start + code->size < address)
			code++;
		if (code->start + code->size != address)
			lines->discarded_end = address;
	}
}

/* libdw sorts the rows by address. Of several at one address, the last is in force. */
static void find_lines(struct lines *lines, Dwarf_Die *unit)
{
	size_t count, next = 0;
	Dwarf_Lines *rows;

	if (dwarf_getsrclines(unit, &rows, &count))
		return;
	if (!dwarf_haschildren(unit))
		find_discarded_rows(lines, rows, count);
	for (size_t i = 0; i + 1 < count && !lines->error; i++) {
		Dwarf_Line *row = dwarf_onesrcline(rows, i);
		Dwarf_Addr start, end;
		bool is_end;

		if (!dwarf_lineendsequence(row, &is_end) && !is_end &&
		    !dwarf_lineaddr(row, &start) &&
		    !dwarf_lineaddr(dwarf_onesrcline(rows, i + 1), &end) && start < end)
			add_line(lines, row, start, end, &next);
	}
}

static void read_units(struct lines *lines, Dwarf *dwarf)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;

	while (!lines->error && !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL)) {
		lines->code.count = lines->discarded_end = 0;
		if (!die.addr || !add_ranges(lines, &lines->code, &die, 0) ||
		    dwarf_getsrcfiles(&die, &lines->sources, NULL))
			continue;
		array_sort(&lines->code, compare_starts);
		find_calls(lines, &die, INDEX_NO_CALLER, 0);
		find_lines(lines, &die);
	}
}

static void write_tables(struct lines *lines)
{
	index_writer_begin(lines->writer, INDEX_PLACES);
	for (uint32_t id = 0; id < intern_count(&lines->places); id++)
		index_writer_append(lines->writer, intern_data(&lines->places, id), 1);
	index_writer_put_ranges(lines->writer, INDEX_LINES, lines->lines.items, lines->lines.count);
	index_writer_put_ranges(lines->writer, INDEX_INLINES, lines->inlines.items,
				lines->inlines.count);
}

int lines_write(const struct elf_file *file, struct elf_file *dwarf, struct elf_file *alt,
		struct index_writer *writer)
{
	struct lines lines = { .file = file, .writer = writer };
	struct dwarf_copy own, shared = { 0 };

	index_writer_begin(writer, INDEX_TEXTS);
	lines.error = dwarf_copy_open(&own, dwarf);
	if (!lines.error && alt)
		lines.error = dwarf_copy_open(&shared, alt);
	if (!lines.error) {
		dwarf_setalt(own.dwarf, shared.dwarf);
		read_units(&lines, own.dwarf);
	}
	dwarf_copy_close(&own);
	dwarf_copy_close(&shared);
	if (!lines.error && !lines.lines.count)
		lines.error = -EBADMSG;
	if (!lines.error)
		write_tables(&lines);
	intern_free(&lines.texts);
	intern_free(&lines.places);
	array_free(&lines.text_offsets);
	array_free(&lines.lines);
	array_free(&lines.inlines);
	array_free(&lines.code);
	return lines.error;
}
