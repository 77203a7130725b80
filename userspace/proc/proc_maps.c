#include "proc/proc_maps.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/text.h"
#include "proc/proc_file.h"

#define MAX_MAPS_SIZE (256 * MIB)

struct line {
	struct map_entry entry;
	bool is_executable, is_private_data;
	bool is_gap; /* the loader leaves these between segments, with offsets that mean nothing */
};

bool map_entry_is_file(const struct map_entry *entry)
{
	/* Below 4 GB it is the vDSO of a 32-bit process, which is not the one that cprof has. */
	if (!entry->inode)
		return !strcmp(entry->path, "[vdso]") && entry->start > UINT32_MAX;
	return !text_starts_with(entry->path, "/dev/zero") &&
	       !text_starts_with(entry->path, "/anon_hugepage") &&
	       !text_starts_with(entry->path, "/SYSV") &&
	       /* All of gVisor's memory. It starts with an ELF file, whose names are not the
		  rest's. */
	       !text_starts_with(entry->path, "/memfd:runsc-memory");
}

bool map_entry_is_nameless(const struct map_entry *entry)
{
	return !text_starts_with(entry->path, "[v") &&
	       (!map_entry_is_file(entry) || text_ends_with(entry->path, " (deleted)"));
}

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
static bool parse_line(char *line, struct line *parsed)
{
	struct map_entry *entry = &parsed->entry;
	uint64_t major, minor;

	if (!take_number(&line, 16, '-', &entry->start) ||
	    !take_number(&line, 16, ' ', &entry->end) || strnlen(line, 5) < 5)
		return false;
	parsed->is_private_data = line[1] == 'w' && line[3] == 'p';
	parsed->is_gap = text_starts_with(line, "---");
	parsed->is_executable = line[2] == 'x';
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

/*
 * A library is mapped from its first byte up, and has text and then data of the process's own.
 * Memory just below a whole one is not its text, nor is memory below a file of any other kind.
 */
static void find_neighbours(struct line *lines, size_t count)
{
	const struct map_entry *above = NULL;
	bool has_text = false, has_data = false;

	for (size_t i = count; i-- > 0;) {
		struct map_entry *entry = &lines[i].entry;
		bool is_same_file = above && above->inode == entry->inode;

		entry->file_above = has_data ? above : NULL;
		entry->is_amid_file = has_data && !is_same_file && (above->offset || !has_text) &&
				      map_entry_is_nameless(entry);
		if (!entry->inode || !map_entry_is_file(entry) || lines[i].is_gap)
			continue;
		has_text = lines[i].is_executable || (has_text && is_same_file);
		has_data = lines[i].is_private_data || (has_data && is_same_file);
		above = entry;
	}
}

int proc_maps_parse(char *text, map_entry_visitor *visit, void *context)
{
	ARRAY(struct line) lines = { 0 };
	int result = 0;

	for (char *line; !result && (line = strsep(&text, "\n"));) {
		struct line parsed = { 0 };

		if (parse_line(line, &parsed))
			result = array_push(&lines, parsed);
	}
	find_neighbours(lines.items, lines.count);
	array_for_each(line, &lines)
		if (!result && line->is_executable)
			result = visit(context, &line->entry);
	array_free(&lines);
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
