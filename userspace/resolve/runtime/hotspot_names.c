/* How a Java method is spelled, and which line a position in its bytecode belongs to. */
#include <fnmatch.h>
#include <string.h>

#include "base/macros.h"
#include "base/reader.h"
#include "base/text.h"
#include "resolve/runtime/functions.h"
#include "resolve/runtime/hotspot.h"

#define LAMBDA "$$Lambda"
#define LONG_STEPS 0xff

static void append_class(struct buffer *out, const char *name, size_t size)
{
	for (size_t i = 0; i < size; i++)
		buffer_append_byte(out, name[i] == '/' ? '.' : name[i]);
}

/* Appends the first type of a descriptor, such as "[Ljava/lang/String;". Returns the rest. */
static const char *append_type(struct buffer *out, const char *type)
{
	static const char *const primitives[] = {
		"Bbyte", "Cchar",  "Ddouble", "Ffloat",	  "Iint",
		"Jlong", "Sshort", "Vvoid",   "Zboolean",
	};
	size_t dimensions = strspn(type, "[");

	type += dimensions;
	for (size_t i = 0; i < ARRAY_SIZE(primitives); i++)
		if (*type == *primitives[i])
			buffer_append_string(out, primitives[i] + 1);
	if (*type == 'L') {
		append_class(out, type + 1, strcspn(type + 1, ";"));
		type += strcspn(type, ";");
	}
	while (dimensions--)
		buffer_append_string(out, "[]");
	return type + (*type != '\0');
}

/* A hidden class ends in its address, after a lambda's number. Both differ from run to run. */
static size_t lasting_size(const char *class)
{
	const char *address = strstr(class, "+0x"), *lambda = strstr(class, LAMBDA);
	const char *end = address ? address : class + strlen(class);

	if (lambda && lambda + strlen(LAMBDA) < end && lambda[strlen(LAMBDA)] == '$' &&
	    lambda + strlen(LAMBDA "$") + strspn(lambda + strlen(LAMBDA "$"), "0123456789") == end)
		end = lambda + strlen(LAMBDA);
	return end - class;
}

static void append_result(struct buffer *out, const struct runtime_function *method)
{
	const char *end = strchr(method->texts[FUNCTION_SIGNATURE], ')');

	append_type(out, end ? end + 1 : "");
	buffer_append_byte(out, ' ');
}

/* ".total(int, long)" */
static void append_member(struct buffer *out, const struct runtime_function *method)
{
	const char *types = method->texts[FUNCTION_SIGNATURE];

	buffer_printf(out, ".%s(", method->texts[FUNCTION_NAME]);
	for (types += *types == '('; *types && *types != ')';) {
		types = append_type(out, types);
		if (*types && *types != ')')
			buffer_append_string(out, ", ");
	}
	buffer_append_byte(out, ')');
}

/* The rest of a map's name after a class, or NULL. Maps part its packages and address variously. */
static const char *skip_class(const char *mapped, const char *name)
{
	for (; *name; name++, mapped++)
		if (*mapped != *name && !(*mapped && strchr("./", *mapped) && strchr("/+", *name)))
			return NULL;
	return mapped;
}

/* HotSpot writes "long a.B.c(int)", and agents "La/B;::c" or "a.B::c", perhaps with a suffix. */
static bool is_mapped_rightly(const struct runtime_function *method, const char *mapped)
{
	const char *class = method->texts[FUNCTION_FILE], *name = method->texts[FUNCTION_NAME];
	const char *rest =
		skip_class(mapped + (*mapped == 'L'), class) ?: skip_class(mapped, class);
	struct buffer text = { 0 };
	bool is_right;

	rest = rest ? rest + (*rest == ';') : "";
	if (text_starts_with(rest, "::") && text_starts_with(rest + 2, name))
		return !rest[2 + strlen(name)] || strchr("( -", rest[2 + strlen(name)]);
	append_result(&text, method);
	rest = !text.error && text_starts_with(mapped, text.data) ?
		       skip_class(mapped + text.size, class) :
		       NULL;
	buffer_resize(&text, 0);
	append_member(&text, method);
	is_right = rest && !text.error && text_starts_with(rest, text.data);
	buffer_free(&text);
	return is_right;
}

/* A stub stays where it is, so a map is wrong about it only if it has a method there. */
static const char *name_stub(const char *name, const char *mapped)
{
	if (*mapped && fnmatch("*@(.*\\(|::)*", mapped, FNM_EXTMATCH) != 0)
		return mapped;
	return *name ? name : "call_stub";
}

void hotspot_spell(const struct runtime_function *function, const struct runtime_context *context,
		   struct buffer *out)
{
	const char *class = function->texts[FUNCTION_FILE], *mapped = context->mapped ?: "";

	if (function->facts.is_stub) {
		buffer_append_string(out, name_stub(function->texts[FUNCTION_NAME], mapped));
	} else if (*mapped && is_mapped_rightly(function, mapped)) {
		buffer_append_string(out, mapped);
	} else {
		if (context->mapped)
			append_result(out, function);
		append_class(out, class, lasting_size(class));
		append_member(out, function);
	}
}

/* As in hotspot_next_number(), and the lowest bit is the sign. */
static uint32_t read_step(struct reader *table, bool is_biased)
{
	uint32_t number = 0, byte = 192;

	for (unsigned int shift = 0; byte >= 192 && shift < 30; shift += 6) {
		byte = reader_u8(table);
		number += (byte - is_biased) << shift;
	}
	return number >> 1 ^ -(number & 1);
}

/* Each entry steps to the start of a line, in five bits of bytes and three of lines if it can. */
uint32_t hotspot_find_line(const struct runtime_function *function, uint32_t position)
{
	struct reader table = reader_of(function->lines, function->facts.lines.size);
	bool is_biased = function->facts.version >= HOTSPOT_FIRST_BIASED;
	uint32_t start = 0, line = 0, best_start = 0, best = 0;

	for (uint8_t steps; (steps = reader_u8(&table));) {
		start += steps == LONG_STEPS ? read_step(&table, is_biased) : steps >> 3U;
		line += steps == LONG_STEPS ? read_step(&table, is_biased) : steps & 7U;
		if (start == position && !table.failed)
			return line;
		if (start < position && start >= best_start) {
			best_start = start;
			best = line;
		}
	}
	return table.failed ? 0 : best;
}
