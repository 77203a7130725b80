#include "binary/index/index.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "binary/index/index_layout.h"

#define CACHE_LINE 64

/* Tables are checked against the size when it opens, and what they hold when that is used. */
struct index {
	struct index_header header;
	const char *bytes;
};

static bool fits(const struct index_header *header, uint64_t offset, uint64_t count, size_t size)
{
	return offset % INDEX_ALIGNMENT == 0 && offset + count * size <= header->size;
}

static bool header_is_sound(const struct index_header *header, off_t file_size)
{
	if (header->magic != INDEX_MAGIC || header->version != INDEX_VERSION ||
	    header->size < sizeof(*header) || header->size > file_size ||
	    header->tables[INDEX_SEGMENTS].count > INDEX_MAX_SEGMENTS ||
	    !memchr(header->build_id, 0, sizeof(header->build_id)))
		return false;
	for (enum index_table_id id = 0; id < INDEX_TABLE_COUNT; id++) {
		const struct index_table *table = &header->tables[id];

		if (!fits(header, table->items, table->count, index_item_size(id)) ||
		    !fits(header, table->blocks, table->block_count, sizeof(struct index_block)) ||
		    (table->block_count &&
		     !fits(header, table->distances, table->count, sizeof(uint16_t))))
			return false;
	}
	return true;
}

static bool strings_end(int fd, const struct index_table *table)
{
	char last;

	return !table->count ||
	       (pread(fd, &last, 1, (off_t)table->items + table->count - 1) == 1 && !last);
}

int index_open(int fd, struct index **out)
{
	struct index_header header;
	struct index *index;
	struct stat status;
	void *bytes;

	if (fstat(fd, &status))
		return -errno;
	if (pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    !header_is_sound(&header, status.st_size) ||
	    !strings_end(fd, &header.tables[INDEX_NAMES]) ||
	    !strings_end(fd, &header.tables[INDEX_TEXTS]))
		return -EBADMSG;
	bytes = mmap(NULL, header.size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		return -errno;
	index = malloc(sizeof(*index));
	if (!index) {
		munmap(bytes, header.size);
		return -ENOMEM;
	}
	*index = (struct index){ .header = header, .bytes = bytes };
	*out = index;
	return 0;
}

void index_close(struct index *index)
{
	if (index)
		munmap((void *)index->bytes, index->header.size);
	free(index);
}

/* NULL past the end. */
static const void *item_at(const struct index *index, enum index_table_id id, size_t position)
{
	const struct index_table *table = &index->header.tables[id];

	if (position >= table->count)
		return NULL;
	return index->bytes + table->items + position * index_item_size(id);
}

static const struct index_block *blocks_of(const struct index *index, enum index_table_id id)
{
	return (const void *)(index->bytes + index->header.tables[id].blocks);
}

static const uint16_t *distances_of(const struct index *index, enum index_table_id id)
{
	return (const void *)(index->bytes + index->header.tables[id].distances);
}

/* In a large table each step would miss the CPU's cache. Asking for all at once costs one miss. */
static void prefetch(const void *data, size_t size)
{
	for (size_t offset = 0; offset < size + CACHE_LINE - 1; offset += CACHE_LINE)
		__builtin_prefetch((const char *)data + MIN(offset, size - 1));
}

/* How many items start at or below the address, and the start of the last of them. */
static size_t count_up_to(const struct index *index, enum index_table_id id, uint64_t address,
			  uint64_t *start)
{
	const struct index_table *table = &index->header.tables[id];
	const struct index_block *block = blocks_of(index, id);
	const uint16_t *distance;

	if (!table->block_count || address < block->address)
		return 0;
	for (size_t left = table->block_count; left > 1; left -= left / 2)
		if (block[left / 2].address <= address)
			block += left / 2;
	if (!block->count || block->count > INDEX_BLOCK_ITEMS ||
	    (uint64_t)block->first + block->count > table->count)
		return 0;
	distance = distances_of(index, id) + block->first;
	prefetch(distance, block->count * sizeof(*distance));
	prefetch(item_at(index, id, block->first), block->count * index_item_size(id));
	for (size_t left = block->count; left > 1; left -= left / 2)
		if (distance[left / 2] <= address - block->address)
			distance += left / 2;
	*start = block->address + *distance;
	return distance - distances_of(index, id) + 1;
}

/* The last item that starts at or below the address, or NULL. */
static const void *find_item(const struct index *index, enum index_table_id id, uint64_t address,
			     uint64_t *start)
{
	size_t count = count_up_to(index, id, address, start);

	return count ? item_at(index, id, count - 1) : NULL;
}

static const struct index_piece *find_piece(const struct index *index, enum index_table_id id,
					    uint64_t address, uint64_t *start)
{
	const struct index_piece *piece = find_item(index, id, address, start);

	if (!piece)
		return NULL;
	*start -= piece->lead;
	return address - *start < piece->size ? piece : NULL;
}

/* By the byte, not by the page: lld packs segments, so that one page serves several. */
bool index_address_of(const struct index *index, uint64_t file_offset, uint64_t *address)
{
	const struct index_segment *segment;

	for (size_t i = 0; (segment = item_at(index, INDEX_SEGMENTS, i)); i++) {
		if (file_offset - segment->file_offset < segment->size) {
			*address = file_offset - segment->file_offset + segment->address;
			return true;
		}
	}
	return false;
}

static bool find_symbol(const struct index *index, enum index_table_id id, uint64_t address,
			struct index_symbol *symbol)
{
	uint64_t start;
	const struct index_piece *piece = find_piece(index, id, address, &start);
	const char *name = piece ? item_at(index, INDEX_NAMES, piece->value) : NULL;

	if (name)
		*symbol = (struct index_symbol){ name, start, piece->size };
	return name != NULL;
}

bool index_find_function(const struct index *index, uint64_t address, struct index_symbol *symbol)
{
	return find_symbol(index, INDEX_FUNCTIONS, address, symbol);
}

bool index_find_data(const struct index *index, uint64_t address, struct index_symbol *symbol)
{
	return find_symbol(index, INDEX_DATA, address, symbol);
}

const char *index_find_jumper(const struct index *index, uint64_t address)
{
	struct index_symbol symbol;

	return find_symbol(index, INDEX_JUMPERS, address, &symbol) ? symbol.name : NULL;
}

bool index_find_entry(const struct index *index, uint64_t address, uint64_t *start)
{
	uint64_t found;
	const uint32_t *size = find_item(index, INDEX_ENTRIES, address, &found);

	if (!size || address - found >= *size)
		return false;
	*start = found;
	return true;
}

static const struct index_place *find_place(const struct index *index, enum index_table_id id,
					    uint64_t address)
{
	uint64_t start;
	const struct index_piece *piece = find_piece(index, id, address, &start);

	return piece ? item_at(index, INDEX_PLACES, piece->value) : NULL;
}

static const char *text_at(const struct index *index, uint32_t offset)
{
	const char *text = item_at(index, INDEX_TEXTS, offset);

	return text ? text : "";
}

size_t index_find_lines(const struct index *index, uint64_t address, struct index_line *lines,
			size_t max)
{
	const struct index_place *place = find_place(index, INDEX_LINES, address);
	const struct index_place *call = find_place(index, INDEX_INLINES, address);
	uint64_t start;
	const struct index_piece *outer = find_piece(index, INDEX_FIRST_LINES, address, &start);
	uint32_t first_line = outer ? outer->value : 0;
	size_t count = 0;

	while (place && count < max) {
		lines[count++] = (struct index_line){
			.function = call ? text_at(index, call->function) : NULL,
			.source = text_at(index, place->source),
			.line = place->line,
			.first_line = call ? call->first_line : first_line,
		};
		place = call;
		call = call ? item_at(index, INDEX_PLACES, call->caller) : NULL;
	}
	return count;
}

size_t index_rows_up_to(const struct index *index, uint64_t address)
{
	uint64_t start;

	return count_up_to(index, INDEX_ROWS, address, &start);
}

bool index_row_at(const struct index *index, size_t position, struct index_row *row)
{
	static const struct unwind_rule unsupported = { .kind = UNWIND_UNSUPPORTED };
	size_t left = index->header.tables[INDEX_ROWS].block_count;
	const struct index_block *block = blocks_of(index, INDEX_ROWS);
	const uint16_t *number = item_at(index, INDEX_ROWS, position);
	const struct unwind_rule *rule;

	if (!number || !left)
		return false;
	for (; left > 1; left -= left / 2)
		if (block[left / 2].first <= position)
			block += left / 2;
	rule = item_at(index, INDEX_RULES, *number);
	row->address = block->address + distances_of(index, INDEX_ROWS)[position];
	row->rule = rule ? rule : &unsupported;
	return true;
}

const char *index_build_id(const struct index *index)
{
	return index->header.build_id;
}

size_t index_size(const struct index *index)
{
	return index->header.size;
}

unsigned int index_name_sources(const struct index *index)
{
	return index->header.name_sources;
}

unsigned int index_flaws(const struct index *index)
{
	return index->header.flaws;
}

struct source_word {
	unsigned int source;
	const char *word;
};

static void describe(unsigned int sources, const struct source_word *words, struct buffer *out)
{
	const char *separator = "";

	for (; words->word; words++) {
		if (sources & words->source) {
			buffer_printf(out, "%s%s", separator, words->word);
			separator = ", ";
		}
	}
	if (!*separator)
		buffer_append_string(out, "none");
}

void index_describe_names(const struct index *index, struct buffer *out)
{
	static const struct source_word words[] = {
		{ INDEX_NAMES_SYMTAB, ".symtab" },
		{ INDEX_NAMES_DYNSYM, ".dynsym" },
		{ INDEX_NAMES_DEBUG_FILE, "debug file" },
		{ INDEX_NAMES_MINI_DEBUG, "MiniDebugInfo" },
		{ INDEX_NAMES_GO, ".gopclntab" },
		{ INDEX_NAMES_LINES, "DWARF lines" },
		{ 0 },
	};

	describe(index->header.name_sources, words, out);
}

void index_describe_rows(const struct index *index, struct buffer *out)
{
	static const struct source_word words[] = {
		{ UNWIND_FROM_EH_FRAME, ".eh_frame" },
		{ UNWIND_FROM_DEBUG_FRAME, ".debug_frame" },
		{ UNWIND_FROM_GO, ".gopclntab" },
		{ UNWIND_FROM_CODE, "known code" },
		{ 0 },
	};

	describe(index->header.unwind_sources, words, out);
}

bool index_defines(const struct index *index, const char *name)
{
	const struct index_piece *piece;

	for (size_t i = 0; (piece = item_at(index, INDEX_FUNCTIONS, i)); i++) {
		const char *known = item_at(index, INDEX_NAMES, piece->value);

		if (known && !strcmp(known, name))
			return true;
	}
	return false;
}
