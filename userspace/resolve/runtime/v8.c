/* node as a runtime, and how a JavaScript function is spelled. */
#include "resolve/runtime/v8.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "resolve/runtime/functions.h"

#define FILE_URL "file://"
#define PACKAGES "/node_modules/"

/* An ES module is known by its URL, in which some bytes are escaped. */
static void append_source(const struct runtime_function *function, struct buffer *out)
{
	const char *file = function->texts[FUNCTION_FILE];

	if (!text_starts_with(file, FILE_URL "/")) {
		buffer_append_string(out, *file ? file : "[eval]");
		return;
	}
	for (file += strlen(FILE_URL); *file; file++) {
		char byte = *file;

		if (byte == '%' && isxdigit((unsigned char)file[1]) &&
		    isxdigit((unsigned char)file[2])) {
			byte = (char)(strtol((char[]){ file[1], file[2], '\0' }, NULL, 16) ?: '?');
			file += 2;
		}
		buffer_append_byte(out, byte);
	}
}

static const char *shorten(const char *file, const char *folder)
{
	const char *below = NULL;

	for (const char *at = file; (at = strstr(at, PACKAGES)); at++)
		below = at + strlen(PACKAGES);
	return below ?: runtime_path_below(file, folder);
}

static void spell(const struct runtime_function *function, const struct runtime_context *context,
		  struct buffer *out)
{
	struct buffer file = { 0 };

	if (function->facts.is_stub) {
		buffer_append_string(out,
				     function->facts.first_line == V8_WASM ? "[wasm]" : "[regexp]");
		return;
	}
	if (*function->texts[FUNCTION_NAME])
		buffer_append_string(out, function->texts[FUNCTION_NAME]);
	else if (function->facts.first_line)
		buffer_printf(out, "<anonymous>:%u", function->facts.first_line);
	else
		buffer_append_string(out, "<anonymous>");
	append_source(function, &file);
	buffer_printf(out, " (%s)",
		      file.error || !file.size ? "?" : shorten(file.data, context->folder));
	buffer_free(&file);
}

/* The walk has counted the lines. */
static uint32_t find_line(const struct runtime_function *function __attribute__((unused)),
			  uint32_t position)
{
	return position;
}

static const struct runtime_interpreter interpreter = {
	.kind = RUNTIME_JS,
	.frames = FRAMES_OF_THEIR_OWN,
	.file_prefix = "node",
	.commands = "?(*[ /])@(node?(js)|np[mx]|pnpm|yarn|tsc)?( *)",
	.loop = "Builtins_InterpreterEntryTrampoline",
	.versions = "18 to 26, and later ones that pass its checks",
	.recognize = v8_recognize,
	.spell = spell,
	.append_source = append_source,
	.find_line = find_line,
};

/* The advice is for a node whose memory is not read. */
const struct runtime v8_runtime = {
	.name = "node",
	.files = { "node", "nodejs", "node[0-9][0-9]", "node-[0-9][0-9]", "libnode.so*" },
	.map_advice = "start it with --perf-basic-prof",
	.interpreter = &interpreter,
};
