#include "format/bpftrace.h"

#include <inttypes.h>
#include <string.h>

#include "format/printer.h"
#include "format/stack_set.h"

#define INDENT "    "

/* A day of history is tens of millions of these. */
static void append_frame(struct buffer *text, const char *name, size_t size)
{
	char *room = buffer_reserve(text, strlen(INDENT) + size + 1);

	if (!room)
		return;
	room = mempcpy(mempcpy(room, INDENT, strlen(INDENT)), name, size);
	*room++ = '\n';
	buffer_resize(text, room - text->data);
}

static void append_entry(struct buffer *text, const struct stack_set *set,
			 const struct stack_entry *entry)
{
	buffer_append_string(text, entry->depth > 1 ? "@[\n" : "@[");
	for (size_t i = entry->depth - 1; i > 0; i--)
		append_frame(text, intern_data(&set->names.texts, entry->names[i]),
			     intern_size(&set->names.texts, entry->names[i]));
	buffer_printf(text, "%s%s]: %" PRIu64 "\n", entry->names[0] == NAME_NONE ? "" : ", ",
		      stack_set_name(set, entry->names[0]), entry->values[SIDE_AFTER]);
}

int bpftrace_write(FILE *out, const struct profile *profile, const struct format_options *options)
{
	struct stack_set set = {
		.spelling = { ESCAPE_FLAMEGRAPH, !options->no_offsets, options->by },
		.marks_no_root = true,
	};
	struct printer printer = { .file = out };
	int err = stack_set_fill(&set, NULL, profile);

	if (!err) {
		stack_set_sort_by_value(&set);
		array_for_each(entry, &set.entries) {
			append_entry(&printer.text, &set, entry);
			printer_drain(&printer);
		}
		buffer_append_byte(&printer.text, '\n');
	}
	stack_set_free(&set);
	return printer_finish(&printer, err);
}
