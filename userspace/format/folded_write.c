#include "format/folded.h"

#include <inttypes.h>

#include "format/printer.h"
#include "format/stack_set.h"

static void append_entry(struct buffer *text, const struct stack_set *set,
			 const struct stack_entry *entry, bool is_diff)
{
	for (size_t i = 0; i < entry->depth; i++) {
		if (i)
			buffer_append_byte(text, ';');
		buffer_append_string(text, stack_set_name(set, entry->names[i]));
	}
	if (is_diff)
		buffer_printf(text, " %" PRIu64, entry->values[SIDE_BEFORE]);
	buffer_printf(text, " %" PRIu64 "\n", entry->values[SIDE_AFTER]);
}

int folded_write_diff(FILE *out, const struct profile *before, const struct profile *after,
		      const struct format_options *options)
{
	struct stack_set set = { .spelling = { ESCAPE_FLAMEGRAPH, false, options->by } };
	struct printer printer = { .file = out };
	int err = stack_set_fill(&set, before, after);

	if (!err) {
		stack_set_sort_by_name(&set);
		array_for_each(entry, &set.entries) {
			append_entry(&printer.text, &set, entry, before != NULL);
			printer_drain(&printer);
		}
	}
	stack_set_free(&set);
	return printer_finish(&printer, err);
}

int folded_write(FILE *out, const struct profile *profile, const struct format_options *options)
{
	return folded_write_diff(out, NULL, profile, options);
}
