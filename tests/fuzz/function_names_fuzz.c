/*
 * The input is a runtime's kind and version, a position, and then a function's texts, each ended by
 * a NUL. The rest is its table of lines. A walk of random memory seldom gets as far as these.
 */
#include <stdlib.h>

#include "base/reader.h"
#include "resolve/runtime/functions.h"
#include "resolve/runtime/runtime.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct reader input = reader_of(data, size);
	const struct runtime_interpreter *interpreter =
		runtime_of_kind(reader_u8(&input) % RUNTIME_KIND_COUNT)->interpreter;
	struct runtime_function function = { .facts = { .kind = interpreter->kind,
							.version = reader_u8(&input) } };
	uint32_t position = reader_u32(&input);
	struct buffer name = { 0 };
	const char *mapped = reader_string(&input);

	for (size_t i = 0; i < FUNCTION_TEXTS; i++)
		function.texts[i] = reader_string(&input);
	function.facts.lines.size = MIN(reader_left(&input), MAX_FUNCTION_LINES);
	function.lines = reader_bytes(&input, function.facts.lines.size);
	if (input.failed)
		return 0;
	interpreter->spell(&function, &(struct runtime_context){ "/srv", *mapped ? mapped : NULL },
			   &name);
	if (name.size && strlen(name.data) != name.size)
		abort();
	if (interpreter->append_source)
		interpreter->append_source(&function, &name);
	(void)interpreter->find_line(&function, position);
	buffer_free(&name);
	return 0;
}
