#include "resolve/runtime/perf_map_layer.h"

#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/checksum.h"
#include "base/reader.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define MARK_SIZE 3
#define PIECE (64 * KIB)

/* A layer is names, padding to 8 bytes, ranges, and the number of ranges. */
struct range {
	uint64_t start, end;
	uint64_t symbol_start;
	uint32_t name, name_size;
};

struct entry {
	uint64_t start, end;
	uint32_t number; /* a newer entry's is higher */
	uint32_t name_size;
};

/* The text may be far larger than what is kept of it, so it is read twice and never held. */
struct layer {
	FILE *out;
	ARRAY(struct entry) entries;
	ARRAY(const struct entry *) begun; /* a heap, with the newest on top */
	uint32_t *names; /* by an entry's number: 0 if it is hidden, later where its name is */
	uint32_t name_count, names_size;
	struct range last; /* which may yet grow */
	uint64_t range_count;
};

struct reading {
	struct layer *layer;
	int (*take)(struct layer *layer, const struct entry *entry, const char *name);
	struct perf_map_lines lines;
	uint64_t sum;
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

/* Returns the entry's name, or NULL. */
static const char *parse_entry(const char *line, const char *end, struct entry *entry)
{
	const char *name = parse_hex(line, &entry->start);
	uint64_t size = 0;

	name = name ? parse_hex(name, &size) : NULL;
	if (!name || name == end || memchr(name, '\0', end - name) ||
	    __builtin_add_overflow(entry->start, size, &entry->end))
		return NULL;
	while (is_blank(end[-1]))
		end--;
	entry->name_size = MIN((size_t)(end - name), PERF_MAP_MAX_NAME);
	return name;
}

static int read_line(struct reading *reading, const char *line, const char *end)
{
	struct entry entry = { .number = reading->lines.entries };
	const char *name;

	reading->lines.size += end + 1 - line;
	reading->sum = checksum_add(reading->sum, line, end - line);
	if (end - line >= MARK_SIZE && !memcmp(line, BYTE_ORDER_MARK, MARK_SIZE))
		line += MARK_SIZE;
	line = skip_blanks(line);
	name = line == end ? NULL : parse_entry(line, end, &entry);
	if (!name) {
		reading->lines.junk += line != end;
		return 0;
	}
	if (++reading->lines.entries > PERF_MAP_MAX_LINES)
		return -EFBIG;
	return entry.end > entry.start ? reading->take(reading->layer, &entry, name) : 0;
}

static int read_lines(struct reading *reading, FILE *in, long offset, size_t size)
{
	struct buffer text = { 0 };
	int err = fseek(in, offset, SEEK_SET) ? -errno : 0;

	for (size_t got = 1; !err && size && got; size -= got) {
		char *piece = buffer_reserve(&text, PIECE), *line = text.data, *limit;

		got = piece ? fread(piece, 1, MIN(size, PIECE), in) : 0;
		err = ferror(in) ? -errno : text.error;
		if (err || !piece)
			break;
		limit = piece + got;
		for (char *end; !err && (end = memchr(piece, '\n', limit - piece)); line = piece) {
			err = read_line(reading, line, end);
			piece = end + 1;
		}
		if (line != text.data)
			memmove(text.data, line, limit - line);
		buffer_resize(&text, limit - line);
	}
	buffer_free(&text);
	return err;
}

static int keep_entry(struct layer *layer, const struct entry *entry,
		      const char *name __attribute__((unused)))
{
	return array_push(&layer->entries, *entry);
}

static int put(struct layer *layer, const void *data, size_t size)
{
	return fwrite(data, 1, size, layer->out) == size ? 0 : -EIO;
}

static int write_name(struct layer *layer, const struct entry *entry, const char *name)
{
	if (entry->number >= layer->name_count || !layer->names[entry->number])
		return 0;
	layer->names[entry->number] = layer->names_size;
	layer->names_size += entry->name_size;
	return put(layer, name, entry->name_size);
}

static int push_begun(struct layer *layer, const struct entry *entry)
{
	size_t i = layer->begun.count;
	const struct entry **heap;

	if (array_push(&layer->begun, entry))
		return -ENOMEM;
	heap = layer->begun.items;
	for (; i && heap[(i - 1) / 2]->number < entry->number; i = (i - 1) / 2)
		heap[i] = heap[(i - 1) / 2];
	heap[i] = entry;
	return 0;
}

static void pop_begun(struct layer *layer)
{
	const struct entry **heap = layer->begun.items, *last = heap[--layer->begun.count];
	size_t i = 0;

	for (size_t child; (child = 2 * i + 1) < layer->begun.count; i = child) {
		child += child + 1 < layer->begun.count &&
			 heap[child + 1]->number > heap[child]->number;
		if (heap[child]->number < last->number)
			break;
		heap[i] = heap[child];
	}
	heap[i] = last;
}

typedef int range_taker(struct layer *layer, const struct entry *entry, uint64_t start,
			uint64_t end);

static int mark_shown(struct layer *layer, const struct entry *entry,
		      uint64_t start __attribute__((unused)), uint64_t end __attribute__((unused)))
{
	layer->names[entry->number] = 1;
	return 0;
}

static int end_range(struct layer *layer)
{
	return layer->range_count ? put(layer, &layer->last, sizeof(layer->last)) : 0;
}

static int write_range(struct layer *layer, const struct entry *entry, uint64_t start, uint64_t end)
{
	uint32_t name = layer->names[entry->number];
	int err = 0;

	if (!layer->range_count || layer->last.name != name) {
		err = end_range(layer);
		layer->last = (struct range){ start, end, entry->start, name, entry->name_size };
		layer->range_count++;
	}
	layer->last.end = end;
	return err;
}

/* Goes up through the addresses, and stops wherever an entry begins or the newest one ends. */
static int sweep(struct layer *layer, range_taker *take)
{
	const struct entry *sorted = layer->entries.items;
	size_t count = layer->entries.count;
	uint64_t address = 0;
	int err = 0;

	for (size_t next = 0; !err && (next < count || layer->begun.count);) {
		uint64_t stop = next < count ? sorted[next].start : UINT64_MAX;
		const struct entry *newest = layer->begun.count ? layer->begun.items[0] : NULL;

		if (newest && newest->end <= address) {
			pop_begun(layer);
		} else if (!newest || stop == address) {
			address = stop;
			err = push_begun(layer, &sorted[next++]);
		} else {
			stop = MIN(stop, newest->end);
			err = take(layer, newest, address, stop);
			address = stop;
		}
	}
	return err;
}

static int write_ranges(struct layer *layer)
{
	uint64_t zero = 0;
	int err = put(layer, &zero, -layer->names_size % sizeof(zero));

	err = err ?: sweep(layer, write_range);
	err = err ?: end_range(layer);
	return err ?: put(layer, &layer->range_count, sizeof(layer->range_count));
}

static int compare_entries(const void *a, const void *b)
{
	return COMPARE(((const struct entry *)a)->start, ((const struct entry *)b)->start);
}

int perf_map_layer_write(FILE *out, FILE *in, size_t size, struct perf_map_lines *lines)
{
	struct layer layer = { .out = out };
	struct reading first = { &layer, .take = keep_entry },
		       second = { &layer, .take = write_name };
	long offset = ftell(in);
	int err = size > PERF_MAP_MAX_SIZE ? -EFBIG : read_lines(&first, in, offset, size);

	if (!err) {
		array_sort(&layer.entries, compare_entries);
		layer.name_count = first.lines.entries;
		layer.names = calloc(layer.name_count + 1, sizeof(*layer.names));
		err = layer.names ? sweep(&layer, mark_shown) : -ENOMEM;
	}
	err = err ?: read_lines(&second, in, offset, first.lines.size);
	if (!err)
		err = second.sum == first.sum ? write_ranges(&layer) : -ESTALE;
	array_free(&layer.entries);
	array_free(&layer.begun);
	free(layer.names);
	*lines = first.lines;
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
