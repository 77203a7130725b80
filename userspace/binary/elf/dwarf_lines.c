#include <dwarf.h>

#include "base/text.h"
#include "binary/elf/dwarf_copy.h"
#include "binary/elf/lines.h"

#define MAX_NESTING 256
#define MAX_HOPS 16

struct reading {
	const struct elf_file *file;
	struct lines *lines;

	/* Of the unit at hand. */
	Dwarf_Files *sources;
	range_list code;
	uint64_t discarded_end;
};

/* Linkers leave the DWARF of functions that they discard, with a start of 0, 1 or -1. */
static bool is_code(const struct reading *reading, uint64_t address)
{
	const GElf_Phdr *segment = elf_file_segment_at(reading->file, address);

	return address > 1 && segment && (segment->p_flags & PF_X);
}

/* Returns whether any of the entry's ranges is code. */
static bool add_ranges(struct reading *reading, range_list *list, Dwarf_Die *die, uint32_t value)
{
	Dwarf_Addr base, start, end;
	size_t before = list->count;

	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
		if (is_code(reading, start))
			lines_add_range(reading->lines, list, start, end, value);
	return list->count > before;
}

/* As dwarf_attr_integrate(), but libdw 0.188 follows DWARF 5's references into the wrong file. */
static Dwarf_Attribute *inherited(Dwarf_Die *start, unsigned int attribute, Dwarf_Attribute *found)
{
	Dwarf_Die die = *start;

	for (int hops = 0; hops < MAX_HOPS; hops++) {
		if (dwarf_attr(&die, attribute, found))
			return found;
		if (!dwarf_attr(&die, DW_AT_abstract_origin, found) &&
		    !dwarf_attr(&die, DW_AT_specification, found))
			break;
		if (found->form == DW_FORM_ref_sup4 || found->form == DW_FORM_ref_sup8)
			found->form = DW_FORM_GNU_ref_alt;
		if (!dwarf_formref_die(found, &die))
			break;
	}
	return NULL;
}

static const char *string_of(Dwarf_Die *die, unsigned int attribute)
{
	Dwarf_Attribute found;

	return dwarf_formstring(inherited(die, attribute, &found));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned int attribute)
{
	Dwarf_Attribute found;
	Dwarf_Word number;

	return dwarf_formudata(inherited(die, attribute, &found), &number) ? 0 : number;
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

static uint32_t add_call(struct reading *reading, Dwarf_Die *die, uint32_t caller)
{
	const char *source =
		dwarf_filesrc(reading->sources, number_of(die, DW_AT_call_file), NULL, NULL);
	struct index_place place = { .line = number_of(die, DW_AT_call_line),
				     .caller = caller,
				     .first_line = number_of(die, DW_AT_decl_line) };
	uint32_t call;

	place.source = lines_add_source(reading->lines, source);
	place.function = lines_add_text(reading->lines, name_of(die));
	call = lines_add_place(reading->lines, &place);
	add_ranges(reading, &reading->lines->inlines, die, call);
	return call;
}

/* A discarded function's lines count up from 0, and may run into real code. */
static bool is_discarded(struct reading *reading, Dwarf_Die *function)
{
	Dwarf_Addr start, end;

	if (dwarf_lowpc(function, &start) || is_code(reading, start))
		return false;
	if (!start && !dwarf_highpc(function, &end))
		reading->discarded_end = MAX(reading->discarded_end, end);
	return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_NESTING */
static void find_calls(struct reading *reading, Dwarf_Die *parent, uint32_t caller,
		       unsigned int depth)
{
	Dwarf_Die die;

	if (depth > MAX_NESTING || dwarf_child(parent, &die))
		return;
	do {
		switch (dwarf_tag(&die)) {
		case DW_TAG_inlined_subroutine:
			find_calls(reading, &die, add_call(reading, &die, caller), depth + 1);
			break;
		case DW_TAG_subprogram:
			if (is_discarded(reading, &die))
				break;
			add_ranges(reading, &reading->lines->first_lines, &die,
				   number_of(&die, DW_AT_decl_line));
			find_calls(reading, &die, INDEX_NO_CALLER, depth + 1);
			break;
		default:
			find_calls(reading, &die, caller, depth + 1);
		}
	} while (!reading->lines->error && !dwarf_siblingof(&die, &die));
}

static int compare_starts(const void *left, const void *right)
{
	return COMPARE(((const struct index_range *)left)->start,
		       ((const struct index_range *)right)->start);
}

/* Adds the part of a row that lies in the unit's code. `next` is where to go on in that list. */
static void add_line(struct reading *reading, Dwarf_Line *row, uint64_t start, uint64_t end,
		     size_t *next)
{
	const struct index_range *code = reading->code.items;
	int number;

	while (*next < reading->code.count && code[*next].start + code[*next].size <= start)
		++*next;
	if (*next == reading->code.count || start < code[*next].start ||
	    start <= reading->discarded_end || dwarf_lineno(row, &number))
		return;
	lines_add_line(reading->lines, start, MIN(end, code[*next].start + code[*next].size),
		       dwarf_linesrc(row, NULL, NULL), number);
}

/*
 * The skeleton of a split unit lists no functions. Rows at 0 tell that some were discarded, and
 * their rows end where none of the unit's code does.
 */
static void find_discarded_rows(struct reading *reading, Dwarf_Lines *rows, size_t count)
{
	const struct index_range *code = reading->code.items,
				 *last = code + reading->code.count - 1;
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
			reading->discarded_end = address;
	}
}

/* libdw sorts the rows by address. Of several at one address, the last is in force. */
static void find_lines(struct reading *reading, Dwarf_Die *unit)
{
	size_t count, next = 0;
	Dwarf_Lines *rows;

	if (dwarf_getsrclines(unit, &rows, &count))
		return;
	if (!dwarf_haschildren(unit))
		find_discarded_rows(reading, rows, count);
	for (size_t i = 0; i + 1 < count && !reading->lines->error; i++) {
		Dwarf_Line *row = dwarf_onesrcline(rows, i);
		Dwarf_Addr start, end;
		bool is_end;

		if (!dwarf_lineendsequence(row, &is_end) && !is_end &&
		    !dwarf_lineaddr(row, &start) &&
		    !dwarf_lineaddr(dwarf_onesrcline(rows, i + 1), &end) && start < end)
			add_line(reading, row, start, end, &next);
	}
}

static void read_units(struct reading *reading, Dwarf *dwarf)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;

	while (!reading->lines->error &&
	       !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL)) {
		reading->code.count = reading->discarded_end = 0;
		if (!die.addr || !add_ranges(reading, &reading->code, &die, 0) ||
		    dwarf_getsrcfiles(&die, &reading->sources, NULL))
			continue;
		array_sort(&reading->code, compare_starts);
		find_calls(reading, &die, INDEX_NO_CALLER, 0);
		find_lines(reading, &die);
	}
}

void lines_read_dwarf(struct lines *lines, const struct elf_file *file, struct elf_file *dwarf,
		      struct elf_file *alt)
{
	struct reading reading = { .file = file, .lines = lines };
	struct dwarf_copy own, shared = { 0 };

	lines->error = dwarf_copy_open(&own, dwarf);
	if (!lines->error && alt)
		lines->error = dwarf_copy_open(&shared, alt);
	if (!lines->error) {
		dwarf_setalt(own.dwarf, shared.dwarf);
		read_units(&reading, own.dwarf);
	}
	dwarf_copy_close(&own);
	dwarf_copy_close(&shared);
	array_free(&reading.code);
}
