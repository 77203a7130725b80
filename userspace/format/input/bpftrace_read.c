/*
 * bpftrace prints an entry as "@name[KEY, KEY]: COUNT". A key that is a stack is a line break and
 * then a line for each frame, or nothing at all when it is empty. So an entry is lines of frames
 * between lines of other keys, and which of them are there differs from one entry to the next.
 */
#include "format/input/text_reader.h"

#include <errno.h>
#include <string.h>

#include "base/buffer.h"
#include "base/log.h"
#include "format/input/perf_line.h"
#include "format/read_error.h"

#define LINES_TO_RECOGNIZE 256
#define MAP_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" SPAN_DIGITS

struct entry {
	size_t line, indent; /* of its opening */
	size_t second_stack; /* the place of its first frame, or 0 */
	struct buffer root;
};

/* Removes "@name" and what follows it, which is "[" or ":". */
static bool take_map(struct span *line, const char *follower)
{
	struct span rest = *line;

	if (!span_drop_prefix(&rest, "@"))
		return false;
	span_take_first(&rest, MAP_NAME_CHARACTERS);
	if (!span_drop_prefix(&rest, follower))
		return false;
	*line = rest;
	return true;
}

/* Removes "]: COUNT" from the end of a line. */
static bool take_count(struct span *line, struct span *count)
{
	struct span rest = *line;

	*count = span_take_last(&rest, SPAN_DIGITS);
	span_take_last(&rest, SPAN_BLANKS);
	if (!count->size || !span_drop_suffix(&rest, "]:"))
		return false;
	*line = rest;
	return true;
}

static bool is_greeting(struct span line)
{
	return (span_drop_prefix(&line, "Attaching ") || span_drop_prefix(&line, "Attached ")) &&
	       span_take_first(&line, SPAN_DIGITS).size && span_starts_with(line, " probe");
}

/* A comm may start with "@[" too. Keys before a stack end in a comma. */
static bool is_heading_of_perf(struct span line)
{
	struct perf_heading heading;

	return perf_line_heading(line, &heading) && heading.time.size && !span_ends_with(line, ",");
}

/* A folded line ends in a count, and may look like an entry on one line: "@[a]: 5". */
bool bpftrace_recognize(const struct text_reader *reader)
{
	struct text_reader ahead = *reader;
	size_t seen = 0, entries = 0, folded = 0, banner = 0;
	struct span line, count;

	for (; seen < LINES_TO_RECOGNIZE && text_reader_next(&ahead, &line); seen++) {
		struct span rest = line = span_trim(line);

		if (!span_take_last(&rest, SPAN_DIGITS ".").size || !span_ends_with(rest, " ")) {
			if (is_greeting(line) ||
			    (take_map(&line, "[") && !is_heading_of_perf(line)))
				return true;
		} else if (take_map(&line, "[") && take_count(&line, &count)) {
			entries++;
		} else if (!take_map(&line, ": ")) {
			folded++;
			banner += !entries && !span_contains(line, ";");
		}
	}
	/* A banner may end in a number too, but bpftrace prints blank lines, and folded text has
	 * none. */
	return entries && (!folded || (ahead.line > seen && entries > folded - banner));
}

/* "[4, 8)   36 |@@@   |". A histogram with a key is refused at its heading. */
static bool is_bucket(struct span line)
{
	if (!span_drop_suffix(&line, "|"))
		return false;
	span_take_last(&line, "@ ");
	return span_ends_with(line, " |");
}

/* What bpftrace and common scripts print between entries: warnings, times, maps with no key. */
static bool holds_no_samples(struct span line)
{
	struct span time = line;

	span_take_first(&time, SPAN_DIGITS ":-/.+TZ ");
	return !time.size || take_map(&line, ":") || is_bucket(line) ||
	       span_starts_with(line, "WARNING:") || span_starts_with(line, "Lost ") ||
	       span_starts_with(line, "#");
}

/* Adds the keys on one line to the root frame, less the commas that stand beside stacks. */
static void add_keys(struct entry *entry, struct span keys, bool stack_follows)
{
	if (stack_follows)
		span_drop_suffix(&keys, ",");
	while (!span_starts_with(keys, ", ") && span_drop_prefix(&keys, ","))
		;
	while (span_drop_prefix(&keys, ", ") || span_drop_suffix(&keys, ", "))
		;
	if (keys.size && entry->root.size)
		buffer_append_string(&entry->root, ", ");
	buffer_append(&entry->root, keys.data, keys.size);
}

/* The `perf` stack mode prints "\tADDRESS name+offset (file)", or "(inlined)" as the file. */
static struct span without_perf_columns(struct span line, bool *is_inlined)
{
	struct span rest = line;
	const char *file;

	if (!span_drop_prefix(&rest, "\t") ||
	    span_take_first(&rest, SPAN_HEX_DIGITS).size < strlen("400000") ||
	    !span_drop_prefix(&rest, " "))
		return line;
	*is_inlined = span_drop_suffix(&rest, " (inlined)");
	file = memmem(rest.data, rest.size, " (/", 3);
	if (!file)
		file = memmem(rest.data, rest.size, " ([", 3);
	return file && span_ends_with(rest, ")") ? span_between(rest.data, file) : rest;
}

static int push_frame(struct text_reader *reader, struct span line)
{
	bool is_inlined = false;
	int err = text_reader_push_frame(reader, span_trim(without_perf_columns(line, &is_inlined)),
					 true);

	if (!err && is_inlined) {
		struct frame frame =
			*profile_frame(reader->profile, reader->stack.items[--reader->stack.count]);

		frame.flags |= FRAME_INLINED;
		err = text_reader_push_id(reader, profile_add_frame(reader->profile, &frame));
	}
	return err;
}

static bool is_kernel(const struct text_reader *reader, size_t place)
{
	return profile_frame(reader->profile, reader->stack.items[place])->kind == FRAME_KERNEL;
}

static int finish_entry(struct text_reader *reader, struct entry *entry, struct span count)
{
	size_t depth = reader->stack.count, split = entry->second_stack;

	if (entry->root.error)
		return read_error_log(entry->root.error, reader->name);
	/* @[ustack, kstack] has the two halves the wrong way round. */
	if (split && split < depth && is_kernel(reader, depth - 1) &&
	    !is_kernel(reader, split - 1)) {
		text_reader_reverse(reader, 0, split);
		text_reader_reverse(reader, split, depth);
		text_reader_reverse(reader, 0, depth);
	}
	return text_reader_add_sample(reader, (struct span){ entry->root.data, entry->root.size },
				      span_number(count));
}

/* Returns 1 if the line ends the entry, 0 if more must follow, or a negative errno. */
static int read_keys(struct text_reader *reader, struct entry *entry, struct span keys)
{
	struct span count;
	int err;

	if (take_count(&keys, &count)) {
		add_keys(entry, keys, false);
		err = finish_entry(reader, entry, count);
		return err ? err : 1;
	}
	if (span_contains(keys, "]:") && !span_ends_with(keys, ","))
		return text_reader_fail(
			reader,
			"expected a whole count after ']: '; print only maps of count() or sum()");
	add_keys(entry, keys, true);
	if (!entry->second_stack)
		entry->second_stack = reader->stack.count;
	return 0;
}

/*
 * Frames are indented, but in very old versions, and their names may start with any character.
 * None ends in "]: COUNT", so that closes an entry even if an editor has indented it.
 */
static bool holds_keys(struct span line, bool indented)
{
	bool starts_as_keys = span_starts_with(line, ",") || span_starts_with(line, "]");
	struct span count;

	if (!indented)
		return starts_as_keys || take_count(&line, &count);
	return starts_as_keys && span_take_last(&line, SPAN_DIGITS).size &&
	       span_ends_with(line, "]: ");
}

static int read_entry(struct text_reader *reader, struct entry *entry, struct span keys)
{
	int status = read_keys(reader, entry, keys);
	struct span line;

	while (!status && text_reader_next(reader, &line)) {
		struct span text = line;
		bool indented = span_take_first(&text, SPAN_BLANKS).size > entry->indent;

		if (!indented && take_map(&text, "["))
			break;
		if (holds_keys(text, indented))
			status = read_keys(reader, entry, text);
		else
			status = push_frame(reader, line);
	}
	if (status)
		return MIN(status, 0);
	return log_error(
		-EINVAL,
		"%s:%zu: this entry has no closing ']: COUNT'; if the file was cut short, remove the entry",
		reader->name, entry->line);
}

int bpftrace_read(struct text_reader *reader)
{
	bool in_banner = true; /* a script's BEGIN block may print anything */
	struct span line, count;
	int err = 0;

	while (!err && text_reader_next(reader, &line)) {
		struct entry entry = { .line = reader->line };

		entry.indent = span_take_first(&line, SPAN_BLANKS).size;
		span_drop_prefix(&line, "^C");
		if (take_map(&line, "[")) {
			in_banner = false;
			err = read_entry(reader, &entry, line);
			buffer_free(&entry.root);
		} else if (is_greeting(line)) {
			in_banner = true;
		} else if (!in_banner && holds_no_samples(line)) {
			continue;
		} else if (take_count(&line, &count)) {
			err = text_reader_fail(
				reader,
				"expected an entry of a bpftrace map, which starts with '@['; remove the line");
		} else if (!in_banner) {
			text_reader_skip(reader);
		}
	}
	if (!err)
		text_reader_warn_of_skipped(reader, "is in no entry of a bpftrace map");
	return err;
}
