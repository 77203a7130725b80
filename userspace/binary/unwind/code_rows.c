#include "binary/unwind/code_rows.h"

#include <errno.h>

#include "base/macros.h"
#include "binary/unwind/code_flow.h"
#include "binary/unwind/unwind_roots.h"

#define FUNCTION_ALIGNMENT 16
#define WIDE_ALIGNMENT 32
#define LARGEST_ALIGNMENT 64
#define LARGE_GAP_BYTES (256 * KIB)
#define FOUR_TRAPS 0xcccccccc
/* In this little code, looking at every gap costs nothing. The vDSO is such a file. */
#define SMALL_CODE_BYTES (64 * KIB)
#define LONGEST_STUB 128
/* The map takes four bytes for each of code, so the gaps are worked on a part at a time. */
#define PART_BYTES (2 * MIB)
/* A full table of symbols takes memory too, and gives places to cut at. */
#define PART_BYTES_WITH_SYMBOLS (512 * KIB)
#define MOST_BYTES_IN_PARTS (32 * MIB)
/* Following a symbol nearly always gives rows. Guessing may give none, as in Haskell's code. */
#define MOST_STEPS (16 << 20)
#define MOST_GUESSING_STEPS (3 << 20)
#define LONGEST_PRELUDE 16
#define LARGEST_LIBC_CODE (4 * MIB)
#define NAMES_PAGE_BYTES (64 * KIB)
#define LONGEST_NAME (16 * KIB)

struct search {
	struct code_flow flow;
	code_ranges gaps, symbols;
	size_t next_gap, next_symbol, guessing_steps, part_bytes;
	bool has_all_symbols, may_hold_libc;
};

/* A table of strings, read a page at a time: of its megabytes, few names are needed. */
struct names {
	Elf *elf;
	GElf_Shdr header;
	struct table pages; /* of Elf_Data, by offset */
};

/* Each stub runs straight to a jump. The first is entered with the stub's number pushed. */
static void read_plt(struct code_flow *flow, const char *name)
{
	struct frame_state state = frame_state_at_entry();
	struct instruction instruction;
	bool is_first = true;
	GElf_Shdr header;

	if (!code_image_find_section(flow->map.image->elf, name, &header))
		return;
	for (uint64_t address = header.sh_addr; address - header.sh_addr < header.sh_size &&
						code_flow_decode(flow, address, &instruction);
	     address += instruction.size) {
		struct unwind_rule rule;

		if (is_first && FRAME_ENTRY_HEIGHT && instruction.effect_count &&
		    instruction.effects[0].kind == EFFECT_STORE &&
		    instruction.effects[0].reg == INSTRUCTION_NO_REG && !strcmp(name, ".plt"))
			state.sp_height += FRAME_ENTRY_HEIGHT;
		is_first &= !instruction.effect_count && !instruction_is_final(&instruction);
		rule = frame_state_rule(&state);
		code_map_mark(&flow->map, address, instruction.size, CELL_SETTLED,
			      unwind_layer_intern(&flow->map.layer, &rule));
		frame_state_step(&state, &instruction);
		if (instruction_is_final(&instruction))
			state = frame_state_at_entry();
	}
}

/* "" if it can't be read. */
static const char *name_at(struct names *names, uint64_t offset)
{
	uint64_t start = offset - offset % NAMES_PAGE_BYTES;
	Elf_Data *page = table_get(&names->pages, start);
	struct reader bytes;

	if (offset >= names->header.sh_size)
		return "";
	if (!page) {
		page = elf_getdata_rawchunk(
			names->elf, (int64_t)(names->header.sh_offset + start),
			MIN(names->header.sh_size - start, NAMES_PAGE_BYTES + LONGEST_NAME),
			ELF_T_BYTE);
		if (!page || table_put(&names->pages, start, page))
			return "";
	}
	bytes = reader_of(page->d_buf, page->d_size);
	reader_seek(&bytes, offset - start);
	return reader_string(&bytes);
}

/* Stubs that CFI gets wrong, if they have any: musl's can be built with some that a script made. */
static bool is_special_stub(const char *name)
{
	return !strcmp(name, "__clone") || !strcmp(name, "__restore_rt");
}

static void read_symbol(struct search *search, struct names *names, const GElf_Sym *symbol)
{
	const struct code_range *gap = code_ranges_find(&search->gaps, symbol->st_value);
	bool may_be_stub = search->may_hold_libc && symbol->st_size <= LONGEST_STUB;
	int type = GELF_ST_TYPE(symbol->st_info);
	struct code_flow *flow = &search->flow;
	const char *name;

	if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol->st_shndx == SHN_UNDEF ||
	    (!gap && !may_be_stub))
		return;
	name = name_at(names, symbol->st_name);
	if (may_be_stub && is_special_stub(name))
		unwind_roots_scan(flow->map.image, symbol->st_value,
				  symbol->st_value + LONGEST_STUB, &flow->syscalls);
	/* The cold part of a function has a symbol, and is entered by a jump from its middle. */
	if (!gap || strstr(name, ".cold"))
		return;
	if (array_push(&search->symbols,
		       (struct code_range){ symbol->st_value, symbol->st_value + symbol->st_size }))
		flow->map.layer.error = -ENOMEM;
}

/* A file has one table of each type; a hostile one may claim thousands. */
static bool read_symbols(struct search *search, Elf *elf, uint32_t type)
{
	GElf_Shdr header;
	GElf_Sym symbol;

	for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
		struct names names = { .elf = elf };
		Elf_Data *data;

		if (!gelf_getshdr(section, &header) || header.sh_type != type)
			continue;
		data = elf_getdata(section, NULL);
		gelf_getshdr(elf_getscn(elf, header.sh_link), &names.header);
		for (int i = 0; data && gelf_getsym(data, i, &symbol); i++)
			read_symbol(search, &names, &symbol);
		table_free(&names.pages);
		return true;
	}
	return false;
}

/* With all symbols at hand, a guessed start is no new function, but a part of one with a name. */
static uint64_t analyse(struct search *search, uint64_t start)
{
	uint64_t end = code_flow_analyse(&search->flow, start);

	if (!search->flow.is_guess || !search->has_all_symbols)
		unwind_layer_add_entry(&search->flow.map.layer, start, end);
	return end;
}

static void analyse_known_starts(struct search *search)
{
	code_addresses *starts = &search->flow.starts;

	while (starts->count)
		analyse(search, starts->items[--starts->count]);
}

/* Pieces of a function that made no sense as a whole are not worth a guess each. */
static void give_up_if_failed(struct code_map *map, const struct code_range *symbol)
{
	for (uint64_t address = symbol->start;
	     address < symbol->end && code_map_cell(map, address)->kind == CELL_FREE; address++)
		code_map_mark(map, address, 1, CELL_SETTLED, 0);
}

static void analyse_symbols_below(struct search *search, uint64_t end)
{
	const struct code_range *symbols = search->symbols.items;
	size_t first = search->next_symbol, *next = &search->next_symbol;

	while (*next < search->symbols.count && symbols[*next].start < end)
		code_flow_add_start(&search->flow, symbols[(*next)++].start);
	analyse_known_starts(search);
	for (size_t i = first; i < *next; i++)
		give_up_if_failed(&search->flow.map, &symbols[i]);
}

/* The next place where code could start that nothing falls into. */
static uint64_t skip_block(struct code_flow *flow, uint64_t address)
{
	struct instruction instruction;

	while (code_flow_decode(flow, address, &instruction)) {
		address += instruction.size;
		if (instruction_is_final(&instruction) ||
		    (instruction.flow != FLOW_NEXT && instruction.flow != FLOW_PADDING &&
		     instruction.flow != FLOW_BRANCH &&
		     (address % FUNCTION_ALIGNMENT == 0 ||
		      code_flow_skip_padding(flow, address) != address)))
			return address;
	}
	if (code_map_cell(&flow->map, address)->kind != CELL_FREE)
		return address;
	return address + FUNCTION_ALIGNMENT - address % FUNCTION_ALIGNMENT;
}

static bool mark_fiber_root(struct code_map *map, uint64_t address)
{
	size_t size = unwind_roots_match_fiber(map->image, address);

	if (size)
		code_map_mark(map, address, size, CELL_SETTLED,
			      unwind_layer_intern(&map->layer,
						  &(struct unwind_rule){ .kind = UNWIND_ROOT }));
	return size;
}

/*
 * Whether the functions of a large gap start only at wide boundaries, as V8's built-ins do. Those
 * pop their callees' arguments and return addresses, so a piece of one may pass for a whole.
 */
static bool is_widely_aligned(struct code_image *image, uint64_t start, uint64_t end)
{
	size_t paddings = 0, aligned = 0;
	uint32_t before = 0;

	if (end - start < LARGE_GAP_BYTES)
		return false;
	for (uint64_t address = start - start % 4; address < start + LARGE_GAP_BYTES / 4;
	     address += 4) {
		struct reader code = code_image_peek(image, address);
		uint32_t word = reader_u32(&code);

		if (before == FOUR_TRAPS && word != FOUR_TRAPS) {
			paddings++;
			aligned += address % WIDE_ALIGNMENT == 0;
		}
		before = word;
	}
	return paddings >= 32 && aligned >= paddings - paddings / 8;
}

static bool follows_trap(struct code_image *image, uint64_t address)
{
	struct reader code = code_image_peek(image, address - 1);

	return reader_u8(&code) == (uint8_t)FOUR_TRAPS;
}

/* Finds the functions that only a pointer leads to, by trying each piece of code that is left. */
static void sweep(struct search *search, uint64_t address, uint64_t end)
{
	struct code_flow *flow = &search->flow;
	bool is_wide = is_widely_aligned(flow->map.image, address, end);

	while (address < end && !code_flow_is_spent(flow)) {
		uint64_t start = code_flow_skip_padding(flow, address);
		struct code_cell cell = *code_map_cell(&flow->map, start);

		if (cell.kind == CELL_FOREIGN)
			return;
		if (cell.kind != CELL_FREE || mark_fiber_root(&flow->map, start))
			address = start + 1;
		else if (is_wide &&
			 (start % WIDE_ALIGNMENT || !follows_trap(flow->map.image, start)))
			address = start + WIDE_ALIGNMENT - start % WIDE_ALIGNMENT;
		else if (cell.is_label || analyse(search, start) == start)
			address = skip_block(flow, start);
		analyse_known_starts(search);
	}
}

/* A part ends with a gap or at a symbol, so as not to cut a function, if one of them is near. */
static uint64_t find_part_end(const struct search *search)
{
	const struct code_range *gap = &search->gaps.items[search->next_gap];
	uint64_t left = search->part_bytes, end;

	for (; gap + 1 < search->gaps.items + search->gaps.count && gap->end - gap->start < left;
	     gap++)
		left -= gap->end - gap->start;
	if (gap->end - gap->start <= left + search->part_bytes / 2)
		return gap->end;
	end = gap->start + left;
	for (size_t i = search->next_symbol; i < search->symbols.count; i++)
		if (search->symbols.items[i].start - end < search->part_bytes / 2)
			return search->symbols.items[i].start;
	return end;
}

static void work_on_next_part(struct search *search)
{
	struct code_flow *flow = &search->flow;
	uint64_t end = find_part_end(search);
	size_t steps;

	flow->most_steps = MIN(MOST_STEPS, flow->steps + MOST_STEPS / 4);
	analyse_symbols_below(search, end);
	steps = flow->steps;
	flow->most_steps =
		steps + MOST_GUESSING_STEPS - MIN(search->guessing_steps, MOST_GUESSING_STEPS);
	for (; search->next_gap < search->gaps.count; search->next_gap++) {
		struct code_range *gap = &search->gaps.items[search->next_gap];

		sweep(search, gap->start, MIN(gap->end, end));
		if (gap->end > end) {
			gap->start = MAX(gap->start, end);
			break;
		}
	}
	search->guessing_steps += flow->steps - steps;
}

static bool is_padding(struct code_image *image, uint64_t address, uint64_t end)
{
	struct instruction instruction;

	while (address < end &&
	       instruction_decode(code_image_peek(image, address), address, &instruction) &&
	       instruction.flow == FLOW_PADDING)
		address += instruction.size;
	return address == end;
}

/* glibc's __memcpy_chk and its kin are a few instructions that run on through the padding. */
static int cover_preludes(struct unwind_table *table, struct code_image *image)
{
	const struct unwind_rule at_entry = unwind_rule_at_entry();
	struct unwind_layer layer = { .table = table };

	for (size_t i = 1; i < table->entries.count; i++) {
		const struct unwind_entry *before = &table->entries.items[i - 1];
		uint64_t start = table->base + before->start + before->size;
		uint64_t end = table->base + table->entries.items[i].start;

		if (before->size <= LONGEST_PRELUDE && start < end &&
		    end - start < LARGEST_ALIGNMENT &&
		    !memcmp(unwind_table_find(table, start - 1), &at_entry, sizeof(at_entry)) &&
		    !memcmp(unwind_table_find(table, end), &at_entry, sizeof(at_entry)) &&
		    is_padding(image, start, end))
			unwind_layer_add(&layer, start, end, &at_entry);
	}
	return unwind_layer_fill_gaps(&layer, 0);
}

/* Most gaps only align the next function. Reading them all would mean reading all of the code. */
static bool may_hold_code(const struct code_range *range, uint64_t start, uint64_t end)
{
	return range->end - range->start <= SMALL_CODE_BYTES ||
	       end - start >= MIN(end & (0 - end), LARGEST_ALIGNMENT);
}

static void find_gaps(struct search *search, const struct code_range *range)
{
	const struct unwind_table *table = search->flow.map.layer.table;
	size_t row = unwind_table_rows_up_to(table, range->start);

	for (uint64_t start = range->start, end; start < range->end; start = end, row++) {
		end = range->end;
		if (row < table->rows.count)
			end = MIN(end, table->base + table->rows.items[row].address);
		if ((!row || !table->rows.items[row - 1].rule) &&
		    may_hold_code(range, start, end) &&
		    array_push(&search->gaps, (struct code_range){ start, end }))
			search->flow.map.layer.error = -ENOMEM;
	}
}

int code_rows_derive(struct unwind_table *table, struct code_image *image, Elf *debug)
{
	static const char *const plts[] = { ".plt", ".plt.got", ".plt.sec", ".iplt" };
	struct search search = { .flow.map = { .image = image, .layer.table = table },
				 .flow.most_steps = MOST_GUESSING_STEPS };
	struct code_flow *flow = &search.flow;
	size_t parts = 0;
	int err;

	for (size_t i = 0; i < ARRAY_SIZE(plts); i++)
		read_plt(flow, plts[i]);
	array_for_each(range, &image->code)
		find_gaps(&search, range);
	search.may_hold_libc = !code_image_dynamic(image, DT_NEEDED);
	search.has_all_symbols = read_symbols(&search, image->elf, SHT_SYMTAB) ||
				 read_symbols(&search, debug, SHT_SYMTAB);
	if (!search.has_all_symbols)
		read_symbols(&search, image->elf, SHT_DYNSYM);
	search.part_bytes = search.has_all_symbols ? PART_BYTES_WITH_SYMBOLS : PART_BYTES;
	array_sort(&search.symbols, code_ranges_compare);
	do {
		if (search.gaps.count)
			work_on_next_part(&search);
		err = code_map_finish(&flow->map);
	} while (!err && search.next_gap < search.gaps.count &&
		 ++parts < MOST_BYTES_IN_PARTS / search.part_bytes);
	array_free(&search.gaps);
	array_free(&search.symbols);
	if (!err && image->code.count &&
	    image->code.items[image->code.count - 1].end - image->base <= LARGEST_LIBC_CODE)
		err = cover_preludes(table, image);
	if (!err)
		err = unwind_roots_mark_threads(table, image, &flow->syscalls);
	code_flow_free(flow);
	return err;
}
