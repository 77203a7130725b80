#include "resolve/symbols/kallsyms.h"

#include <errno.h>
#include <string.h>

#include "base/checksum.h"
#include "base/reader.h"
#include "base/text.h"

#define MAGIC 0x316d79736b706321ULL /* changes with the layout and with the choice of names */
#define SMALLEST_PAGE (4 * KIB)
#define MAX_NAME_BYTES (256 * MIB)
#define SEPARATORS " \t\n"

/* A table is a header, entries in order of address, and their names. */
struct header {
	uint64_t checksum; /* of all that follows it */
	uint64_t magic, key;
	uint64_t text_start, text_end;
	uint64_t count;
};

struct entry {
	uint64_t start;
	uint32_t size, name;
};

struct candidate {
	uint64_t start;
	uint32_t name;
	uint16_t rank; /* among aliases, the lowest wins */
	uint16_t owner; /* 0 for the kernel, else a module's index plus one */
};

#define RANK_NO_FUNCTION UINT16_MAX

struct builder {
	const kallsyms_modules *modules;
	ARRAY(struct candidate) candidates;
	struct buffer names;
	struct header header;
	size_t owner; /* of the last line: a module's lines come together */
};

static bool parse_number(const char *text, int base, uint64_t *value)
{
	char *end;

	if (!text)
		return false;
	*value = strtoull(text, &end, base);
	return end != text && !*end;
}

bool kallsyms_parse_line(char *text, struct kallsyms_line *line)
{
	char *rest, *address = strtok_r(text, SEPARATORS, &rest);
	const char *type = strtok_r(NULL, SEPARATORS, &rest);

	line->name = strtok_r(NULL, SEPARATORS, &rest);
	line->module = strtok_r(NULL, "[]" SEPARATORS, &rest);
	if (!line->name || type[1] || !parse_number(address, 16, &line->address))
		return false;
	if (!line->module)
		line->module = "";
	line->is_code = strchr("tTwW", *type);
	line->is_global = *type == 'T';
	return true;
}

int kallsyms_parse_modules(char *text, kallsyms_modules *modules)
{
	enum {
		NAME,
		SIZE,
		USERS,
		DEPENDENTS,
		STATE,
		START,
		FIELDS
	};
	char *line;

	while ((line = strsep(&text, "\n")) && modules->count < UINT16_MAX) {
		struct kallsyms_module module = { 0 };
		const char *fields[FIELDS];

		for (size_t i = 0; i < FIELDS; i++)
			fields[i] = strsep(&line, " ");
		/* One that is loading lists code that is about to be freed. */
		if (parse_number(fields[START], 16, &module.start) &&
		    parse_number(fields[SIZE], 10, &module.size) &&
		    !strcmp(fields[STATE], "Live") &&
		    !text_format(module.name, sizeof(module.name), "%s", fields[NAME]) &&
		    array_push(modules, module))
			return -ENOMEM;
	}
	return 0;
}

/* The padding before a function, and the bounds of sections: they end a function, and are none. */
static bool names_no_function(const char *name)
{
	return text_starts_with(name, "__pfx_") || text_starts_with(name, "__cfi_") ||
	       !strcmp(name, "_text") || !strcmp(name, "_stext") ||
	       (text_starts_with(name, "__") &&
		(text_ends_with(name, "_text_start") || text_ends_with(name, "_text_end") ||
		 text_ends_with(name, "_text") || text_ends_with(name, "_stext")));
}

/* memcpy before __memcpy and __pi_memcpy; __x64_sys_getpid before its __ia32_ and __do_ twins. */
static uint16_t rank_of(const struct kallsyms_line *line)
{
	const char *name = line->name;
	bool is_stand_in = text_starts_with(name, "__ia32_") || text_starts_with(name, "__pi_") ||
			   !strcmp(name, "init_module") || !strcmp(name, "cleanup_module");

	if (names_no_function(name))
		return RANK_NO_FUNCTION;
	return is_stand_in << 8 | MIN(strspn(name, "_"), 7) << 1 | !line->is_global;
}

static bool find_owner(struct builder *builder, const struct kallsyms_line *line)
{
	const kallsyms_modules *modules = builder->modules;

	if (!*line->module) {
		builder->owner = 0;
		return true;
	}
	for (size_t step = 0; step < modules->count; step++) {
		size_t i = (MAX(builder->owner, 1) - 1 + step) % modules->count;

		if (!strcmp(modules->items[i].name, line->module)) {
			builder->owner = i + 1;
			return line->address - modules->items[i].start < modules->items[i].size;
		}
	}
	return false;
}

static int add_line(struct builder *builder, const struct kallsyms_line *line)
{
	struct candidate candidate = { .start = line->address, .name = builder->names.size };

	if (!*line->module && !strcmp(line->name, "_stext"))
		builder->header.text_start = line->address;
	if (!*line->module && !strcmp(line->name, "_etext"))
		builder->header.text_end = line->address;
	/* "$x" and ".L1" are an assembler's marks inside functions. */
	if (!line->is_code || strchr("$.", *line->name) || !find_owner(builder, line))
		return 0;
	if (builder->names.size > MAX_NAME_BYTES)
		return -EFBIG;
	candidate.rank = rank_of(line);
	candidate.owner = builder->owner;
	if (candidate.rank != RANK_NO_FUNCTION)
		buffer_append(&builder->names, line->name, strlen(line->name) + 1);
	return builder->names.error ? builder->names.error :
				      array_push(&builder->candidates, candidate);
}

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	if (a->start != b->start)
		return COMPARE(a->start, b->start);
	return a->rank != b->rank ? COMPARE(a->rank, b->rank) : COMPARE(a->name, b->name);
}

/* kallsyms has no sizes: a function reaches to the next symbol, within what its owner holds. */
static uint64_t end_of(const struct builder *builder, const struct candidate *symbol,
		       const struct candidate *next)
{
	const struct kallsyms_module *module;
	uint64_t end = next ? next->start : UINT64_MAX;

	if (!symbol->owner)
		return symbol->start < builder->header.text_start ?
			       0 :
			       MIN(end, builder->header.text_end);
	/* Where a module's code ends is not told, but it does own the rest of the page. */
	module = &builder->modules->items[symbol->owner - 1];
	if (!next || next->owner != symbol->owner)
		end = MIN(end, (symbol->start | (SMALLEST_PAGE - 1)) + 1);
	return MIN(end, module->start + module->size);
}

static uint64_t checksum_of(const void *table, size_t size)
{
	return checksum_add(0, (const char *)table + sizeof(uint64_t), size - sizeof(uint64_t));
}

static int write_table(struct builder *builder, struct buffer *table)
{
	const struct candidate *all = builder->candidates.items;
	size_t count = builder->candidates.count;
	struct header *header;

	buffer_append(table, &builder->header, sizeof(builder->header));
	for (size_t i = 0, next = 0; i < count; i = next) {
		struct entry entry = { .start = all[i].start, .name = all[i].name };
		uint64_t end;

		while (next < count && all[next].start == entry.start)
			next++;
		end = end_of(builder, &all[i], next < count ? &all[next] : NULL);
		if (all[i].rank == RANK_NO_FUNCTION || end <= entry.start)
			continue;
		entry.size = MIN(end - entry.start, UINT32_MAX);
		buffer_append(table, &entry, sizeof(entry));
		builder->header.count++;
	}
	buffer_append(table, builder->names.data, builder->names.size);
	if (table->error)
		return table->error;
	header = (struct header *)table->data;
	header->count = builder->header.count;
	header->checksum = checksum_of(table->data, table->size);
	return 0;
}

int kallsyms_build(FILE *text, const kallsyms_modules *modules, uint64_t key, struct buffer *table)
{
	struct builder builder = { .modules = modules, .header = { .magic = MAGIC, .key = key } };
	struct kallsyms_line line;
	size_t capacity = 0;
	char *room = NULL;
	int err = 0;

	while (!err && getline(&room, &capacity, text) > 0)
		if (kallsyms_parse_line(room, &line))
			err = add_line(&builder, &line);
	if (!err && !feof(text))
		err = errno == ENOMEM ? -ENOMEM : -EIO;
	if (!err && builder.header.text_start >= builder.header.text_end)
		err = -ENODATA;
	if (!err) {
		array_sort(&builder.candidates, compare_candidates);
		err = write_table(&builder, table);
	}
	free(room);
	array_free(&builder.candidates);
	buffer_free(&builder.names);
	return err;
}

static const struct header *header_of(const struct memory_file *table)
{
	const struct header *header = table->data;

	if (table->size < sizeof(*header) ||
	    header->count > (table->size - sizeof(*header)) / sizeof(struct entry))
		return NULL;
	return header;
}

bool kallsyms_is_valid(const struct memory_file *table, uint64_t key)
{
	const struct header *header = header_of(table);

	return header && header->magic == MAGIC && header->key == key &&
	       header->checksum == checksum_of(table->data, table->size);
}

bool kallsyms_is_in_kernel(const struct memory_file *table, uint64_t address)
{
	const struct header *header = header_of(table);

	return header && address >= header->text_start && address < header->text_end;
}

static int locate_address(const void *key, const void *item)
{
	const struct entry *entry = item;
	uint64_t address = *(const uint64_t *)key;

	return address < entry->start ? -1 : address - entry->start >= entry->size;
}

bool kallsyms_find(const struct memory_file *table, uint64_t address, struct kernel_symbol *symbol)
{
	const struct header *header = header_of(table);
	struct reader names = reader_of(table->data, table->size);
	const struct entry *entry;

	if (!header)
		return false;
	entry = bsearch(&address, header + 1, header->count, sizeof(*entry), locate_address);
	if (!entry)
		return false;
	reader_seek(&names, sizeof(*header) + header->count * sizeof(*entry) + entry->name);
	*symbol = (struct kernel_symbol){ reader_string(&names), entry->start };
	return !names.failed;
}
