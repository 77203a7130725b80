/* The text of --help. */
#include <string.h>

#include "base/options/option_internal.h"

#define HELP_COLUMN 28
#define LINE_WIDTH 80

/* Fills the right column. `column` is where the left one ended. */
static void write_wrapped(struct buffer *out, size_t column, const char *text)
{
	if (column + 2 > HELP_COLUMN)
		column = LINE_WIDTH;
	while (*text) {
		size_t word = strcspn(text, " "), gap;

		if (column + 1 + word >= LINE_WIDTH) {
			buffer_append_byte(out, '\n');
			column = 0;
		}
		gap = column < HELP_COLUMN ? HELP_COLUMN - column : 1;
		buffer_printf(out, "%*s%.*s", (int)gap, "", (int)word, text);
		column += gap + word;
		text += word + strspn(text + word, " ");
	}
	buffer_append_byte(out, '\n');
}

static void write_options(struct buffer *out, const char *title, const struct option_spec *spec)
{
	if (title)
		buffer_printf(out, "\n%s:\n", title);
	for (; spec->name; spec++) {
		size_t start = out->size;

		if (spec->letter)
			buffer_printf(out, "  -%c, --%s", spec->letter, spec->name);
		else
			buffer_printf(out, "      --%s", spec->name);
		if (spec->argument)
			buffer_printf(out, " %s", spec->argument);
		write_wrapped(out, out->size - start, spec->help);
	}
}

static void write_lines(struct buffer *out, const char *first, const char *later, const char *text)
{
	for (const char *indent = first; *text; indent = later) {
		size_t size = strcspn(text, "\n");

		buffer_printf(out, "%s%.*s\n", size ? indent : "", (int)size, text);
		text += size + (text[size] == '\n');
	}
}

static void write_commands(struct buffer *out, const struct option_command *const *command)
{
	buffer_append_string(out, "\nCommands, each with its own --help:\n");
	for (; *command; command++)
		buffer_printf(out, "  %-10s%s\n", (*command)->verb, (*command)->summary);
}

void option_write_help(const struct option_command *command, struct buffer *out)
{
	const struct option_section *section;

	write_lines(out, "Usage: ", "       ", command->usage);
	buffer_printf(out, "\n%s\n", command->summary);
	if (command->commands)
		write_commands(out, command->commands);
	for (section = command->sections; section->options; section++)
		write_options(out, section->title, section->options);
	write_options(out, "Help", option_builtins);
	if (command->description) {
		buffer_append_byte(out, '\n');
		write_lines(out, "", "", command->description);
	}
	buffer_append_string(out, "\nExamples:\n");
	write_lines(out, "  ", "  ", command->examples);
}
