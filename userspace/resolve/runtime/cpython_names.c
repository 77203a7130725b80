/* How a Python function is spelled, and which line a position in its bytecode belongs to. */
#include <fnmatch.h>
#include <string.h>

#include "base/reader.h"
#include "resolve/runtime/cpython.h"
#include "resolve/runtime/functions.h"

#define NO_LINE_3_10 (-128)

/* The forms of an entry from 3.11 on. The lower ones are on the same line as the entry before. */
enum {
	FORM_ONE_LINE = 10, /* to 12: as many lines further as it is above this */
	FORM_NO_COLUMNS = 13,
	FORM_LONG,
	FORM_NO_LINE,
};

/* What follows the innermost folder of packages or of the standard library, or NULL. */
static const char *below_library(const char *file)
{
	static const char *const folders[] = {
		"/@(site|dist)-packages/*", "/lib?(64)/python3@(.+([0-9])|+([0-9]))?(t)?(.zip)/*"
	};
	const char *below = NULL;

	for (const char *slash = strchr(file, '/'); slash; slash = strchr(slash + 1, '/')) {
		if (!fnmatch(folders[0], slash, FNM_EXTMATCH))
			below = strchr(slash + 1, '/') + 1;
		else if (!fnmatch(folders[1], slash, FNM_EXTMATCH))
			below = strchr(strchr(slash + 1, '/') + 1, '/') + 1;
	}
	return below;
}

void cpython_append_source(const struct runtime_function *function, struct buffer *out)
{
	buffer_append_string(out, function->texts[FUNCTION_FILE]);
}

void cpython_spell(const struct runtime_function *function, const struct runtime_context *context,
		   struct buffer *out)
{
	const char *file = function->texts[FUNCTION_FILE];

	buffer_append_string(out, function->texts[FUNCTION_NAME]);
	if (!fnmatch("?(*.)<@(lambda|genexpr|listcomp|setcomp|dictcomp)>",
		     function->texts[FUNCTION_NAME], FNM_EXTMATCH))
		buffer_printf(out, ":%u", function->facts.first_line);
	buffer_printf(out, " (%s)",
		      below_library(file) ?: runtime_path_below(file, context->folder));
}

/* Pairs of steps, in bytes and in lines. Each pair leads to the start of a line. */
static uint32_t find_line_3_9(struct reader *table, uint32_t line, uint64_t position)
{
	uint64_t start = 0;

	while (reader_left(table) >= 2) {
		start += reader_u8(table);
		if (start > position)
			return line;
		line += (uint32_t)(int8_t)reader_u8(table);
	}
	return table->size < MAX_FUNCTION_LINES ? line : 0;
}

/* Pairs of a size in bytes, and the step in lines that leads to those bytes. */
static uint32_t find_line_3_10(struct reader *table, uint32_t line, uint64_t position)
{
	uint64_t end = 0;

	while (reader_left(table) >= 2) {
		int step;

		end += reader_u8(table);
		step = (int)(int8_t)reader_u8(table);
		line += step == NO_LINE_3_10 ? 0 : step;
		if (end > position)
			return line;
	}
	return 0;
}

/* Six bits to a byte, the lowest first, and the lowest of all is the sign. */
static uint32_t read_step(struct reader *table)
{
	uint32_t value = 0;
	uint8_t byte = 0x40;

	for (unsigned int shift = 0; (byte & 0x40) && shift < 32; shift += 6) {
		byte = reader_u8(table);
		value |= (uint32_t)(byte & 0x3f) << shift;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* Only an entry's first byte has its top bit set. It holds the form, and a size in instructions. */
static uint32_t find_line_3_11(struct reader *table, uint32_t line, uint64_t position)
{
	uint64_t end = 0;

	while (reader_left(table)) {
		uint8_t first = reader_u8(table), form = first >> 3 & 15;

		if (!(first & 0x80))
			continue;
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			line += read_step(table);
		else if (form >= FORM_ONE_LINE && form != FORM_NO_LINE)
			line += form - FORM_ONE_LINE;
		end += 2ULL * ((first & 7) + 1);
		if (end > position)
			return table->failed ? 0 : line;
	}
	return 0;
}

/* An instruction that has no line, such as the jump back of some loops, gets the one before it. */
uint32_t cpython_find_line(const struct runtime_function *function, uint32_t position)
{
	const struct function_facts *facts = &function->facts;
	struct reader table = reader_of(function->lines, facts->lines.size);

	if ((int32_t)position < 0) /* it has yet to start */
		return facts->first_line;
	if (facts->version == 9)
		return find_line_3_9(&table, facts->first_line, position);
	if (facts->version == 10)
		return find_line_3_10(&table, facts->first_line, position);
	return find_line_3_11(&table, facts->first_line, position);
}
