#include "resolve/runtime/functions.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/reader.h"
#include "base/text.h"

#define MAX_BYTES (64 * MIB)
#define MAX_BYTES_OF_PROCESS (16 * MIB)

size_t function_record_size(const void *data, size_t size)
{
	const struct function_record *record = data;

	if (size < sizeof(*record) || record->type != RECORD_FUNCTION ||
	    record->room > MAX_FUNCTION_TEXT ||
	    size < FUNCTION_RECORD_SIZE(record->room, record->facts.lines.size))
		return 0;
	for (size_t i = 0; i < FUNCTION_TEXTS; i++)
		if (record->facts.texts[i].size > record->room)
			return 0;
	return FUNCTION_RECORD_SIZE(record->room, record->facts.lines.size);
}

const char *runtime_path_below(const char *path, const char *folder)
{
	if (*folder && text_starts_with(path, folder) && path[strlen(folder)] == '/' &&
	    !text_starts_with(path + strlen(folder), "/../"))
		path += strlen(folder) + 1;
	return text_starts_with(path, "./") ? path + 2 : path;
}

static size_t bytes_of(const struct function_set *set, uint32_t pid)
{
	return (uintptr_t)table_get(&set->bytes_by_pid, pid);
}

void runtime_function_drop(struct runtime_function *function)
{
	struct function_set *set;
	size_t left;

	if (!function || --function->references)
		return;
	set = function->set;
	set->bytes -= function->bytes;
	left = bytes_of(set, function->facts.pid) - function->bytes;
	if (left)
		(void)table_put(&set->bytes_by_pid, function->facts.pid, (void *)left);
	else
		table_remove(&set->bytes_by_pid, function->facts.pid);
	free(function);
}

static void append_pieces(struct buffer *out, const void *data, size_t size)
{
	struct reader pieces = reader_of(data, size);

	while (reader_left(&pieces) >= 2) {
		size_t head = reader_u16(&pieces);
		const void *piece = reader_bytes(&pieces, head / 2);

		if (piece)
			text_append_characters(out, piece, head / 2, 1 + head % 2);
	}
}

/* The texts follow the struct. */
static struct runtime_function *copy_function(const struct function_record *record)
{
	const struct function_facts *facts = &record->facts;
	struct runtime_function *function;
	struct buffer all = { 0 };
	const __u8 *data = record->data;
	size_t starts[FUNCTION_TEXTS];

	buffer_append(&all, &(struct runtime_function){ .references = 1, .facts = *facts },
		      sizeof(*function));
	for (size_t i = 0; i < FUNCTION_TEXTS; i++, data += record->room) {
		const struct function_text *text = &facts->texts[i];

		starts[i] = all.size;
		if (text->width == TEXT_IN_PIECES)
			append_pieces(&all, data, text->size);
		else if (text->width)
			text_append_characters(&all, data, text->size, text->width);
		else
			buffer_append(&all, data, text->size);
		buffer_append_byte(&all, '\0');
	}
	buffer_append(&all, data, facts->lines.size);
	function = all.error ? NULL : realloc(all.data, all.size);
	if (!function) {
		buffer_free(&all);
		return NULL;
	}
	function->bytes = all.size;
	for (size_t i = 0; i < FUNCTION_TEXTS; i++)
		function->texts[i] = (const char *)function + starts[i];
	function->lines = (const uint8_t *)function + all.size - facts->lines.size;
	return function;
}

void function_set_add(struct function_set *set, const struct function_record *record)
{
	struct runtime_function *function = table_get(&set->functions, record->facts.id);
	size_t held = bytes_of(set, record->facts.pid);

	if (function) {
		function->drain = set->drain;
		return;
	}
	if (set->bytes < MAX_BYTES && held < MAX_BYTES_OF_PROCESS)
		function = copy_function(record);
	if (!function ||
	    table_put(&set->bytes_by_pid, record->facts.pid, (void *)(held + function->bytes))) {
		free(function);
		return;
	}
	set->bytes += function->bytes;
	function->set = set;
	function->drain = set->drain;
	if (table_put(&set->functions, record->facts.id, function))
		runtime_function_drop(function);
}

struct runtime_function *function_set_find(struct function_set *set, uint64_t id)
{
	struct runtime_function *function = table_get(&set->functions, id);

	if (function)
		function->references++;
	return function;
}

/* What BPF sends just after a drain may be taken in before the end of that drain. */
static bool drop_if_old(void *value, void *set)
{
	struct runtime_function *function = value;
	bool is_old = function->drain + 2 <= ((struct function_set *)set)->drain;

	if (is_old)
		runtime_function_drop(function);
	return is_old;
}

void function_set_end_drain(struct function_set *set)
{
	set->drain++;
	table_remove_if(&set->functions, drop_if_old, set);
}

void function_set_free(struct function_set *set)
{
	table_for_each(slot, &set->functions)
		runtime_function_drop(slot->value);
	table_free(&set->functions);
	table_free(&set->bytes_by_pid);
}
