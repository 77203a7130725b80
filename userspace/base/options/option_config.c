/* The file of --config: `name = value` lines, with the long options' names. */
#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <limits.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "base/options/option_internal.h"
#include "base/text.h"

#define MAX_FILE_SIZE MIB
#define MAX_LINE 4096
#define BOM "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

/* Debian's inih can be set up at run time. Other builds lack these, and take 200 bytes a line. */
#pragma weak ini_max_line
#pragma weak ini_allow_inline_comments

struct config {
	struct option_result *result;
	const char *path;
	const char *next, *end;
	unsigned int line;
	bool awaits_setting; /* the line is neither blank nor a comment */
	char place[PATH_MAX + 16];
	int err;
};

static bool is_quote(char character)
{
	return character == '"' || character == '\'';
}

static void *fail(struct config *config, const char *problem)
{
	config->err = log_error(-EINVAL, "%s%s", config->place, problem);
	return NULL;
}

/* The next line, without its end and its indent, which inih would take for a continuation. */
static const char *take_line(struct config *config, size_t *size)
{
	const char *start = config->next, *stop;

	while (start < config->end && isblank((unsigned char)*start))
		start++;
	for (stop = start; stop < config->end && *stop != '\n' && *stop != '\r';)
		stop++;
	*size = stop - start;
	if (stop < config->end && *stop == '\r')
		stop++;
	if (stop < config->end && *stop == '\n')
		stop++;
	config->next = stop;
	return start;
}

/* "#" or ";" starts a comment where a word could start, unless the value is in quotes. */
static size_t size_without_comment(const char *line, size_t size)
{
	char previous = 0; /* that is not blank */

	for (size_t i = 0; i < size; i++) {
		const char *closing = NULL;

		if ((line[i] == '#' || line[i] == ';') &&
		    (!i || isblank((unsigned char)line[i - 1])))
			return i;
		if (previous == '=' && is_quote(line[i]))
			closing = memchr(line + i + 1, line[i], size - i - 1);
		if (closing)
			i = closing - line;
		if (!isblank((unsigned char)line[i]))
			previous = line[i];
	}
	return size;
}

/* Text that is pasted from a web page has no-break spaces. Only those within the value stay. */
static void copy_setting(char *out, const char *line, size_t size)
{
	const size_t width = strlen(NO_BREAK_SPACE);
	bool after_name = false, in_value = false;
	size_t used = 0, kept = 0;

	for (size_t i = 0, step; i < size; i += step) {
		bool no_break = size - i >= width && !memcmp(line + i, NO_BREAK_SPACE, width);
		bool blank = no_break || isblank((unsigned char)line[i]);

		step = no_break ? width : 1;
		in_value |= after_name && !blank;
		after_name |= line[i] == '=';
		if (!in_value && (no_break || (blank && !used)))
			continue;
		memcpy(out + used, line + i, step);
		used += step;
		kept = blank ? kept : used;
	}
	out[kept] = '\0';
}

/* inih cuts long lines and goes on after bad ones. Fed from here, it does neither. */
static char *read_line(char *out, int capacity, void *context)
{
	struct config *config = context;
	const char *line;
	size_t size;

	if (config->awaits_setting)
		return fail(config,
			    "this is no setting: write name = value, or # before a comment");
	if (config->err || config->next == config->end)
		return NULL;
	line = take_line(config, &size);
	(void)text_format(config->place, sizeof(config->place), "%s:%u: ", config->path,
			  ++config->line);
	if (memchr(line, 0, size))
		return fail(config, "this line holds a NUL byte: save the file as UTF-8 text");
	size = size_without_comment(line, size);
	if (size >= (size_t)capacity) {
		config->err = log_error(-EINVAL, "%sthis line is longer than %d bytes: shorten it",
					config->place, capacity - 1);
		return NULL;
	}
	copy_setting(out, line, size);
	config->awaits_setting = *out;
	return out;
}

/* A copy that lasts as long as the result, without the quotes that a shell's user may write. */
static const char *keep_value(struct option_result *result, const char *value)
{
	size_t size = strlen(value);
	bool quoted = size >= 2 && is_quote(*value) && value[size - 1] == *value;
	char *copy = quoted ? strndup(value + 1, size - 2) : strdup(value);

	if (copy && !array_push(&result->strings, copy))
		return copy;
	free(copy);
	return NULL;
}

static int set(struct config *config, const char *name, const char *value)
{
	struct option_slot *slot = option_find(config->result, name, strlen(name));

	if (!slot) {
		const char *best = option_suggest(config->result, name + strspn(name, "-"));

		if (best)
			return log_error(-EINVAL, "%sunknown setting '%.64s': did you mean %s?",
					 config->place, name, best);
		return log_error(-EINVAL,
				 "%sunknown setting '%.64s': see '%s --help' for the names",
				 config->place, name, config->result->command->program);
	}
	if (!slot->field || slot->spec->type == OPTION_CONFIG)
		return log_error(-EINVAL, "%s%s works on the command line only: remove this line",
				 config->place, name);
	value = keep_value(config->result, value);
	if (!value)
		return log_out_of_memory();
	return option_set(config->result, slot, value, OPTION_FROM_FILE, config->place);
}

static int handle_setting(void *context, const char *section, const char *name, const char *value)
{
	struct config *config = context;

	(void)section;
	config->awaits_setting = false;
	config->err = set(config, name, value);
	return !config->err;
}

int option_config_parse(struct option_result *result, const char *path, const char *text,
			size_t size)
{
	struct config config = { .result = result, .path = path, .next = text, .end = text + size };

	if (size >= strlen(BOM) && !memcmp(text, BOM, strlen(BOM)))
		config.next += strlen(BOM);
	if (&ini_max_line)
		ini_max_line = MAX_LINE + 1;
	if (&ini_allow_inline_comments)
		ini_allow_inline_comments = false;
	if (ini_parse_stream(read_line, &config, handle_setting, &config) < 0)
		return log_out_of_memory();
	return config.err;
}

int option_config_read(struct option_result *result, const char *path)
{
	struct buffer text = {};
	int err = file_read(path, MAX_FILE_SIZE, &text);

	if (err == -EFBIG)
		err = log_error(-EINVAL, "%s is larger than 1M: give --config a file of settings",
				path);
	else if (err)
		err = log_error(-EIO, "can't read %s: %s; give --config a file that you can read",
				path, strerror(-err));
	else
		err = option_config_parse(result, path, text.data, text.size);
	buffer_free(&text);
	return err;
}
