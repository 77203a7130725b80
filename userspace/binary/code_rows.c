#include "binary/code_rows.h"

#include <errno.h>

#include "base/macros.h"
#include "binary/code_flow.h"
#include "binary/unwind_roots.h"

#define FUNCTION_ALIGNMENT 16
#define LARGEST_ALIGNMENT 64
/* In this little code, looking at every gap costs nothing. The vDSO is such a file. */
#define SMALL_CODE_BYTES (64 * KIB)
#define LONGEST_STUB 128

struct search {
	struct code_flow flow;
	code_ranges gaps, symbols;
	bool has_all_symbols, may_hold_libc;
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

/* Stubs that CFI gets wrong, if they have any: musl's can be built with some that a script made. */
static bool is_special_stub(const char *name)
{
	return !strcmp(name, "__clone") || !strcmp(name, "__restore_rt");
}

static void read_symbol(struct search *search, Elf *elf, size_t names, const GElf_Sym *symbol)
{
	const struct code_range *gap = code_ranges_find(&search->gaps, symbol->st_value);
	bool may_be_stub = search->may_hold_libc && symbol->st_size <= LONGEST_STUB;
	int type = GELF_ST_TYPE(symbol->st_info);
	struct code_flow *flow = &search->flow;
	const char *name;

	if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol->st_shndx == SHN_UNDEF ||
	    (!gap && !may_be_stub))
		return;
	name = elf_strptr(elf, names, symbol->st_name) ?: "";
	if (may_be_stub && is_special_stub(name))
		unwind_roots_scan(flow->map.image, symbol->st_value,
				  symbol->st_value + LONGEST_STUB, &flow->syscalls);
	/* The cold part of a function has a symbol, and is entered by a jump from its middle. */
	if (!gap || strstr(name, ".cold"))
		return;
	/* V8's megabytes of built-ins are its JIT's output, and keep frame pointers as that does.
	 */
	if (!strncmp(name, "Builtins_", strlen("Builtins_"))) {
		search->gaps.items[gap - search->gaps.items].end = gap->start;
		return;
	}
	code_flow_add_start(flow, symbol->st_value);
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
		Elf_Data *data;

		if (!gelf_getshdr(section, &header) || header.sh_type != type)
			continue;
		data = elf_getdata(section, NULL);
		for (int i = 0; data && gelf_getsym(data, i, &symbol); i++)
			read_symbol(search, elf, header.sh_link, &symbol);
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
static void give_up_on_failed_symbols(struct search *search)
{
	struct code_map *map = &search->flow.map;

	array_for_each(symbol, &search->symbols) {
		struct code_cell *cell = code_map_cell(map, symbol->start);

		for (uint64_t address = symbol->start;
		     address < symbol->end && cell->kind == CELL_FREE;
		     cell = code_map_cell(map, ++address))
			code_map_mark(map, address, 1, CELL_SETTLED, 0);
	}
	array_free(&search->symbols);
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

/* Finds the functions that only a pointer leads to, by trying each piece of code that is left. */
static void sweep(struct search *search, uint64_t address, uint64_t end)
{
	struct code_flow *flow = &search->flow;

	while (address < end && !code_flow_is_spent(flow)) {
		uint64_t start = code_flow_skip_padding(flow, address);
		struct code_cell cell = *code_map_cell(&flow->map, start);

		if (cell.kind == CELL_FOREIGN)
			return;
		if (cell.kind != CELL_FREE)
			address = start + 1;
		else if (cell.is_label || analyse(search, start) == start)
			address = skip_block(flow, start);
		analyse_known_starts(search);
	}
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
	struct search search = { .flow.map = { .image = image, .layer.table = table } };
	struct code_flow *flow = &search.flow;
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
	analyse_known_starts(&search);
	give_up_on_failed_symbols(&search);
	array_for_each(gap, &search.gaps)
		sweep(&search, gap->start, gap->end);
	array_free(&search.gaps);
	err = code_map_finish(&flow->map);
	if (!err)
		err = unwind_roots_mark_threads(table, image, &flow->syscalls);
	code_flow_free(flow);
	return err;
}
