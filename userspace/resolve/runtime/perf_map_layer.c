#include "resolve/runtime/perf_map_layer.h"

#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "base/reader.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define MARK_SIZE 3
#define NOT_WRITTEN UINT32_MAX

/* A layer is names, padding to 8 bytes, ranges, and the number of ranges. */
struct range {
	uint64_t start, end;
	uint64_t symbol_start;
	uint32_t name, name_size;
};

struct entry {
	uint64_t start, end;
	uint32_t text; /* where its name is in the text: a newer entry's is further on */
	uint32_t name_size;
	uint32_t name; /* where it is in the layer */
};

typedef ARRAY(struct entry) entries;

struct sweep {
	FILE *out;
	const char *text;
	ARRAY(struct entry *) begun; /* a heap, with the newest on top */
	ARRAY(struct range) ranges;
	uint32_t names_size;
};

static bool is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\r';
}

static int hex_digit(char c)
{
	if (c >= '0' && c <= '9')
		return c - '0';
	c |= 'a' ^ 'A';
	return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

/* These two stop at the line's newline at the latest. */
static const char *skip_blanks(const char *text)
{
	while (is_blank(*text))
		text++;
	return text;
}

/* Reads a number and the blanks that must follow it. Returns what comes next, or NULL. */
static const char *parse_hex(const char *text, uint64_t *value)
{
	const char *digits = text[0] == '0' && (text[1] == 'x' || text[1] == 'X') ? text + 2 : text;
	int digit;

	*value = 0;
	for (text = digits; (digit = hex_digit(*text)) >= 0; text++) {
		if (*value >> 60)
			return NULL;
		*value = *value << 4 | digit;
	}
	return text > digits && is_blank(*text) ? skip_blanks(text) : NULL;
}

static bool parse_entry(const char *text, const char *line, const char *end, struct entry *entry)
{
	const char *name = parse_hex(line, &entry->start);
	uint64_t size = 0;

	name = name ? parse_hex(name, &size) : NULL;
	if (!name || name == end || memchr(name, '\0', end - name) ||
	    __builtin_add_overflow(entry->start, size, &entry->end))
		return false;
	while (is_blank(end[-1]))
		end--;
	entry->text = name - text;
	entry->name_size = MIN((size_t)(end - name), PERF_MAP_MAX_NAME);
	entry->name = NOT_WRITTEN;
	return true;
}

static int parse_lines(const char *text, size_t size, entries *all, struct perf_map_lines *lines)
{
	const char *end;

	while (lines->size < size && (end = memchr(text + lines->size, '\n', size - lines->size))) {
		const char *line = text + lines->size;
		struct entry entry;

		lines->size = end + 1 - text;
		if (end - line >= MARK_SIZE && !memcmp(line, BYTE_ORDER_MARK, MARK_SIZE))
			line += MARK_SIZE;
		line = skip_blanks(line);
		if (line == end)
			continue;
		if (!parse_entry(text, line, end, &entry))
			lines->junk++;
		else if (++lines->entries > PERF_MAP_MAX_LINES)
			return -EFBIG;
		else if (entry.end > entry.start && array_push(all, entry))
			return -ENOMEM;
	}
	return 0;
}

static int push_begun(struct sweep *sweep, struct entry *entry)
{
	size_t i = sweep->begun.count;
	struct entry **heap;

	if (array_push(&sweep->begun, entry))
		return -ENOMEM;
	heap = sweep->begun.items;
	for (; i && heap[(i - 1) / 2]->text < entry->text; i = (i - 1) / 2)
		heap[i] = heap[(i - 1) / 2];
	heap[i] = entry;
	return 0;
}

static void pop_begun(struct sweep *sweep)
{
	struct entry **heap = sweep->begun.items, *last = heap[--sweep->begun.count];
	size_t i = 0;

	for (size_t child; (child = 2 * i + 1) < sweep->begun.count; i = child) {
		child +=
			child + 1 < sweep->begun.count && heap[child + 1]->text > heap[child]->text;
		if (heap[child]->text < last->text)
			break;
		heap[i] = heap[child];
	}
	heap[i] = last;
}

static int add_range(struct sweep *sweep, struct entry *entry, uint64_t start, uint64_t end)
{
	size_t count = sweep->ranges.count;

	if (entry->name == NOT_WRITTEN) {
		if (fwrite(sweep->text + entry->text, entry->name_size, 1, sweep->out) != 1)
			return -EIO;
		entry->name = sweep->names_size;
		sweep->names_size += entry->name_size;
	} else if (count && sweep->ranges.items[count - 1].name == entry->name) {
		sweep->ranges.items[count - 1].end = end;
		return 0;
	}
	return array_push(&sweep->ranges, (struct range){ start, end, entry->start, entry->name,
							  entry->name_size });
}

/* Goes up through the addresses, and stops wherever an entry begins or the newest one ends. */
static int sweep_entries(struct sweep *sweep, const entries *sorted)
{
	uint64_t address = 0;
	int err = 0;

	for (size_t next = 0; !err && (next < sorted->count || sweep->begun.count);) {
		uint64_t stop = next < sorted->count ? sorted->items[next].start : UINT64_MAX;
		struct entry *newest = sweep->begun.count ? sweep->begun.items[0] : NULL;

		if (newest && newest->end <= address) {
			pop_begun(sweep);
		} else if (!newest || stop == address) {
			address = stop;
			err = push_begun(sweep, &sorted->items[next++]);
		} else {
			stop = MIN(stop, newest->end);
			err = add_range(sweep, newest, address, stop);
			address = stop;
		}
	}
	return err;
}

static int write_ranges(const struct sweep *sweep)
{
	uint64_t count = sweep->ranges.count, zero = 0;
	size_t padding = -sweep->names_size % sizeof(zero);

	if (fwrite(&zero, 1, padding, sweep->out) != padding ||
	    (count &&
	     fwrite(sweep->ranges.items, sizeof(struct range), count, sweep->out) != count))
		return -EIO;
	return fwrite(&count, sizeof(count), 1, sweep->out) != 1 || fflush(sweep->out) ? -EIO : 0;
}

static int compare_entries(const void *a, const void *b)
{
	return COMPARE(((const struct entry *)a)->start, ((const struct entry *)b)->start);
}

int perf_map_layer_write(FILE *out, const char *text, size_t size, struct perf_map_lines *lines)
{
	struct sweep sweep = { .out = out, .text = text };
	entries all = { 0 };
	int err;

	*lines = (struct perf_map_lines){ 0 };
	err = size > PERF_MAP_MAX_SIZE ? -EFBIG : parse_lines(text, size, &all, lines);
	if (!err) {
		array_sort(&all, compare_entries);
		err = sweep_entries(&sweep, &all);
	}
	array_free(&all);
	array_free(&sweep.begun);
	if (!err)
		err = write_ranges(&sweep);
	array_free(&sweep.ranges);
	return err;
}

static int locate_address(const void *key, const void *item)
{
	const struct range *range = item;
	uint64_t address = *(const uint64_t *)key;

	return address < range->start ? -1 : address >= range->end;
}

bool perf_map_layer_find(const struct memory_file *layer, uint64_t address,
			 struct runtime_symbol *symbol)
{
	struct reader reader = reader_of(layer->data, layer->size);
	uint64_t count, ranges_end = layer->size - sizeof(count);
	const struct range *range;

	reader_seek(&reader, ranges_end);
	count = reader_u64(&reader);
	if (!count || layer->size % sizeof(count) || count > ranges_end / sizeof(*range))
		return false;
	range = bsearch(&address, reader.data + ranges_end - count * sizeof(*range), count,
			sizeof(*range), locate_address);
	if (!range)
		return false;
	reader_seek(&reader, range->name);
	*symbol = (struct runtime_symbol){ reader_bytes(&reader, range->name_size),
					   range->name_size, range->symbol_start, 0 };
	return !reader.failed;
}
