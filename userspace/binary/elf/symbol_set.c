#include "binary/elf/symbol_set.h"

#include <errno.h>

#include "base/text.h"

#define MAX_NAME_SIZE UINT16_MAX

enum symbol_flag {
	SYMBOL_FALLBACK = 1,
	SYMBOL_OPEN_ENDED = 2, /* it has no size: `size` reaches to the end of its section */
	SYMBOL_STOP = 4, /* not a function, but it ends an open-ended one */
};

/* What speaks against an alias, the weightiest first. */
enum symbol_rank {
	RANK_LOCAL = 128,
	RANK_OLD_VERSION = 64,
	RANK_UNDERSCORE = 16, /* times 0 to 3 */
	RANK_UNDERSCORES = 3 * RANK_UNDERSCORE,
	RANK_LABEL = 2,
	RANK_WEAK = 1,
};

static void push(struct symbol_set *set, symbol_list *list, const struct symbol *symbol)
{
	if (!set->error && symbol->size && symbol->start + symbol->size > symbol->start)
		set->error = array_push(list, *symbol);
}

static uint8_t rank_of(const struct elf_symbol *symbol, const char *version)
{
	bool old = symbol->old_version || (version[0] == '@' && version[1] != '@');
	size_t underscores = MIN(strspn(symbol->name, "_"), 3);

	/* The vDSO's plain aliases would merge with the functions of libc that call them. */
	if (text_starts_with(symbol->name, "__vdso_"))
		underscores = 0;
	return (old ? RANK_OLD_VERSION : 0) + (symbol->binding == STB_LOCAL ? RANK_LOCAL : 0) +
	       underscores * RANK_UNDERSCORE + (symbol->type != STT_FUNC ? RANK_LABEL : 0) +
	       (symbol->binding == STB_WEAK ? RANK_WEAK : 0);
}

/* "@VERSION" or "@@VERSION" at the end, or NULL. Some languages have other uses for '@'. */
static const char *version_of(const char *name, size_t size)
{
	const char *at = memchr(name, '@', size);

	return at && at > name && !strpbrk(at, "\"()[]/ ") ? at : NULL;
}

static struct symbol symbol_of(const struct elf_symbol *symbol)
{
	static const char go_suffix[] = ".abi0";
	size_t size = strnlen(symbol->name, MAX_NAME_SIZE), suffix_size = sizeof(go_suffix) - 1;
	const char *version = version_of(symbol->name, size);

	if (version)
		size = version - symbol->name;
	else if (size > suffix_size && !strcmp(symbol->name + size - suffix_size, go_suffix))
		size -= suffix_size;
	return (struct symbol){ .start = symbol->value,
				.name = symbol->name,
				.size = MIN(symbol->size, UINT32_MAX),
				.name_size = size,
				.rank = rank_of(symbol, version ? version : "") };
}

/* Marks that tools leave in code: Arm's mapping symbols, local labels, and annobin's notes. */
static bool is_mark(const struct elf_symbol *symbol)
{
	return symbol->type == STT_NOTYPE && (symbol->name[0] == '$' || symbol->name[0] == '.' ||
					      text_starts_with(symbol->name, "__start_") ||
					      text_starts_with(symbol->name, "__stop_"));
}

/* How much code there is from the symbol to the end of its section. */
static uint64_t code_left(const struct elf_file *file, const struct elf_symbol *symbol)
{
	const GElf_Phdr *segment;
	const GElf_Shdr *section;

	if (symbol->section < file->sections.count && symbol->section != SHN_XINDEX) {
		section = &file->sections.items[symbol->section].header;
		if (!(section->sh_flags & SHF_EXECINSTR) ||
		    symbol->value - section->sh_addr >= section->sh_size)
			return 0;
		return section->sh_addr + section->sh_size - symbol->value;
	}
	/* With no section to go by, only a stated size is believed. */
	segment = elf_file_segment_at(file, symbol->value);
	return segment && (segment->p_flags & PF_X) && symbol->type != STT_NOTYPE ? symbol->size :
										    0;
}

/* Returns whether it is a function. */
static bool add_symbol(struct symbol_set *set, const struct elf_file *file,
		       const struct elf_symbol *found)
{
	bool is_data = found->type == STT_OBJECT;
	struct symbol symbol;
	uint64_t room;

	if (found->section == SHN_UNDEF || found->section == SHN_ABS || is_mark(found) ||
	    !(is_data || found->type == STT_FUNC || found->type == STT_GNU_IFUNC ||
	      found->type == STT_NOTYPE))
		return false;
	symbol = symbol_of(found);
	if (!symbol.name_size)
		return false;
	room = MIN(code_left(file, found), UINT32_MAX);
	if (is_data) {
		push(set, &set->data, &symbol);
		symbol.flags = SYMBOL_STOP;
	} else if (!symbol.size) {
		symbol.flags = SYMBOL_OPEN_ENDED;
	}
	symbol.size = symbol.size ? MIN(symbol.size, room) : room;
	push(set, &set->functions, &symbol);
	if (found->type == STT_GNU_IFUNC)
		push(set, &set->resolvers, &symbol);
	return room && !is_data;
}

bool symbol_set_add_table(struct symbol_set *set, struct elf_symbols *table)
{
	struct elf_symbol symbol;
	bool any = false;

	while (!set->error && elf_symbols_next(table, &symbol))
		any |= add_symbol(set, table->file, &symbol);
	return any;
}

/* A copy that lasts as long as the set. */
static const char *make_name(struct symbol_set *set, const char *name, size_t size,
			     const char *suffix)
{
	struct buffer whole = { 0 };
	uint32_t id = 0;

	buffer_append(&whole, name, size);
	buffer_append_string(&whole, suffix);
	if (whole.error || intern_add(&set->made_names, whole.data, whole.size, &id) < 0)
		set->error = -ENOMEM;
	buffer_free(&whole);
	return set->error ? "" : intern_data(&set->made_names, id);
}

void symbol_set_add_fallback(struct symbol_set *set, uint64_t start, uint64_t size,
			     const char *name, const char *suffix)
{
	struct symbol symbol = { .start = start,
				 .name = make_name(set, name, strnlen(name, MAX_NAME_SIZE), suffix),
				 .size = MIN(size, UINT32_MAX),
				 .flags = SYMBOL_FALLBACK };

	symbol.name_size = strnlen(symbol.name, MAX_NAME_SIZE);
	if (*name)
		push(set, &set->functions, &symbol);
}

void symbol_set_add_jumper(struct symbol_set *set, const struct symbol *symbol)
{
	push(set, &set->jumpers, symbol);
}

static int compare_aliases(const struct symbol *a, const struct symbol *b)
{
	if (a->rank != b->rank)
		return COMPARE(a->rank, b->rank);
	if (a->name_size != b->name_size)
		return COMPARE(a->name_size, b->name_size);
	return memcmp(a->name, b->name, a->name_size);
}

const char *symbol_set_resolver_at(struct symbol_set *set, uint64_t address)
{
	const struct symbol *best = NULL;

	array_for_each(symbol, &set->resolvers)
		if (symbol->start == address && (!best || compare_aliases(symbol, best) < 0))
			best = symbol;
	return best ? make_name(set, best->name, best->name_size, "") : NULL;
}

/* At one address: symbols with a size, the largest first, then the other kinds. */
static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->start != b->start)
		return COMPARE(a->start, b->start);
	if (a->flags != b->flags)
		return COMPARE(a->flags, b->flags);
	return a->size != b->size ? COMPARE(b->size, a->size) : compare_aliases(a, b);
}

static uint32_t reach_of(const struct symbol *symbol, const struct symbol *end,
			 const struct unwind_table *unwind)
{
	size_t entry = unwind_table_entries_below(unwind, symbol->start + 1);
	const struct symbol *next = symbol;
	uint64_t limit = UINT64_MAX;

	if (entry < unwind->entries.count)
		limit = unwind->base + unwind->entries.items[entry].start;
	while (next < end && next->start == symbol->start)
		next++;
	if (next < end)
		limit = MIN(limit, next->start);
	return MIN(symbol->size, limit - symbol->start);
}

/* Whether it is as "read" to "__libc_read". A static PIE has many of the former as local names. */
static bool is_plain_form(const struct symbol *alias, const struct symbol *of)
{
	size_t lead = of->name_size - alias->name_size;

	return (of->rank & RANK_UNDERSCORES) && !(alias->rank & RANK_UNDERSCORES) &&
	       of->name_size > alias->name_size && of->name[lead - 1] == '_' &&
	       !memcmp(of->name + lead, alias->name, alias->name_size);
}

/* Keeps one name for each range, and gives a size to the open-ended symbols that are no labels. */
static void choose(symbol_list *list, const struct unwind_table *unwind)
{
	const struct symbol *end;
	struct symbol *last = NULL;
	uint64_t covered = 0;
	size_t kept = 0;

	if (!list->count)
		return;
	array_sort(list, compare_symbols);
	end = list->items + list->count;
	array_for_each(symbol, list) {
		bool is_alias = last && last->start == symbol->start &&
				(symbol->flags || last->size == symbol->size);

		if (is_alias && !symbol->flags && is_plain_form(symbol, last))
			*last = *symbol;
		if (is_alias || symbol->flags == SYMBOL_STOP ||
		    (symbol->flags == SYMBOL_OPEN_ENDED && symbol->start < covered))
			continue;
		if (symbol->flags == SYMBOL_OPEN_ENDED)
			symbol->size = reach_of(symbol, end, unwind);
		covered = MAX(covered, symbol->start + symbol->size);
		list->items[kept] = *symbol;
		last = &list->items[kept++];
	}
	list->count = kept;
}

static void write_names(symbol_list *list, struct index_range *ranges, struct index_writer *writer)
{
	array_for_each(symbol, list) {
		uint32_t name = index_writer_append(writer, symbol->name, symbol->name_size);

		index_writer_append(writer, "", 1);
		*ranges++ = (struct index_range){ symbol->start, symbol->size, name };
	}
}

int symbol_set_write(struct symbol_set *set, const struct unwind_table *unwind,
		     struct index_writer *writer)
{
	struct index_range *functions, *data, *jumpers;

	if (set->error)
		return set->error;
	choose(&set->functions, unwind);
	choose(&set->data, unwind);
	choose(&set->jumpers, unwind);
	functions = calloc(set->functions.count + set->data.count + set->jumpers.count + 1,
			   sizeof(*functions));
	if (!functions)
		return -ENOMEM;
	data = functions + set->functions.count;
	jumpers = data + set->data.count;
	index_writer_begin(writer, INDEX_NAMES);
	write_names(&set->functions, functions, writer);
	write_names(&set->data, data, writer);
	write_names(&set->jumpers, jumpers, writer);
	index_writer_put_ranges(writer, INDEX_FUNCTIONS, functions, set->functions.count);
	index_writer_put_ranges(writer, INDEX_DATA, data, set->data.count);
	index_writer_put_ranges(writer, INDEX_JUMPERS, jumpers, set->jumpers.count);
	free(functions);
	return 0;
}

void symbol_set_free(struct symbol_set *set)
{
	array_free(&set->functions);
	array_free(&set->data);
	array_free(&set->resolvers);
	array_free(&set->jumpers);
	intern_free(&set->made_names);
}
