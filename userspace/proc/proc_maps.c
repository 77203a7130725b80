#include "proc/proc_maps.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "proc/proc_file.h"

#define MAX_MAPS_SIZE (256 * MIB)

/* Reads a number and the separator that must follow it. */
static bool take_number(char **text, int base, char separator, uint64_t *number)
{
	char *end;

	*number = strtoull(*text, &end, base);
	if (end == *text || *end != separator)
		return false;
	*text = end + 1;
	return true;
}

/* The kernel writes a newline in a path as \012, and escapes nothing else. */
static void unescape_newlines(char *path)
{
	char *out = path;

	for (const char *in = path; *in; out++) {
		bool escaped = in[0] == '\\' && !strncmp(in, "\\012", 4);

		*out = (char)(escaped ? '\n' : *in);
		in += escaped ? 4 : 1;
	}
	*out = '\0';
}

/* "55d0c0a00000-55d0c0a21000 r-xp 00002000 fe:00 1234    /usr/bin/a program" */
static bool parse_executable(char *line, struct map_entry *entry)
{
	uint64_t major, minor;

	if (!take_number(&line, 16, '-', &entry->start) ||
	    !take_number(&line, 16, ' ', &entry->end) || strnlen(line, 5) < 5 || line[2] != 'x')
		return false;
	line += 5;
	if (!take_number(&line, 16, ' ', &entry->offset) || !take_number(&line, 16, ':', &major) ||
	    !take_number(&line, 16, ' ', &minor) || !take_number(&line, 10, ' ', &entry->inode))
		return false;
	entry->device = makedev(major, minor);
	line += strspn(line, " ");
	unescape_newlines(line);
	entry->path = line;
	return entry->start < entry->end;
}

int proc_maps_parse(char *text, map_entry_visitor *visit, void *context)
{
	int result = 0;

	for (char *line; !result && (line = strsep(&text, "\n"));) {
		struct map_entry entry = { 0 };

		if (parse_executable(line, &entry))
			result = visit(context, &entry);
	}
	return result;
}

int proc_maps_read(pid_t tid, map_entry_visitor *visit, void *context)
{
	struct buffer text = { 0 };
	int err = proc_file_read(tid, "maps", MAX_MAPS_SIZE, &text);

	if (!err)
		err = proc_maps_parse(text.data, visit, context);
	buffer_free(&text);
	return err;
}
