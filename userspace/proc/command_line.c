#include "proc/command_line.h"

#include <fnmatch.h>
#include <string.h>

#include "base/reader.h"
#include "base/text.h"

#define VERSION "*([0-9.])"
#define SHELL_FLAGS "*([a-np-zA-NP-Z])"
#define PYTHON_FLAGS "*([bBdEiIOPqRsSuvx])"

/*
 * The options of an interpreter, as patterns for fnmatch(3). The first that matches holds. An
 * option that matches none may take the next word, so nothing after it is taken for a script.
 */
static const struct interpreter {
	const char *files;
	const char *no_script; /* the program is in an argument, or on standard input */
	const char *joined,
		*next; /* the program follows "-m" or "=" in this word, or is the next */
	const char *valued, *plain; /* options that take the next word, and those that do not */
} interpreters[] = {
	{ "@(python|pypy)" VERSION "?([dtm])", "-?(" PYTHON_FLAGS "c*)", "-" PYTHON_FLAGS "m?*",
	  "-" PYTHON_FLAGS "m", "@(-" PYTHON_FLAGS "[WX]|--check-hash-based-pycs)",
	  "-" PYTHON_FLAGS "?([WX]?*)" },
	{ "java", "", "--module=*", "@(-m|--module)",
	  "@(-cp|-classpath|-p|--@(class-path|?(upgrade-)module-path|add-@(modules|opens|exports|reads)|limit-modules|patch-module|enable-native-access|source))",
	  "@(-[!-]*|--*=*|--@(enable-preview|show-version))" },
	{ "node?(js)?(-)" VERSION,
	  "@(-|-e|-p|-pe|--@(eval|print|run|snapshot-blob)?(=*)|inspect|--test)", "", "",
	  "@(-r|-C|--@(require|import|?(experimental-)loader|conditions|env-file?(-if-exists)|title|inspect-port))",
	  "@(--*=*|--@(no|expose|harmony)[-_]*|--@(inspect?(-brk|-wait)|watch|prof|cpu-prof|jitless|perf-*|allow-natives-syntax|enable-source-maps|preserve-symlinks*|use-*-ca|abort-on-uncaught-exception|openssl-legacy-provider|trace-@(warnings|uncaught|deprecation|gc)|experimental-@(*modules|*-types)))" },
	{ "?(ba|da|z|k)sh", "[-+]*([a-zA-Z])[cs]*([a-zA-Z])", "", "",
	  "[-+]" SHELL_FLAGS "[oO]" SHELL_FLAGS,
	  "@([-+]+([a-np-zA-NP-Z])|--@(login|noprofile|norc|posix))" },
	{ "@(perl|ruby|php|lua|luajit)" VERSION, "", "", "", "-I", "@(-w|-[IM]?*)" },
};

static bool matches(const char *pattern, const char *word)
{
	/* A pattern's time grows fast with the word, and the start of one tells what it is. */
	char start[48];

	(void)text_format(start, sizeof(start), "%s", word);
	return *pattern && fnmatch(pattern, start, FNM_EXTMATCH) == 0;
}

/* A file of Java's arguments may have the class, and then the words after it are the program's. */
static const char *find_jar(struct reader *words)
{
	for (bool is_jar = false;;) {
		const char *word = reader_string(words);

		if (words->failed)
			return NULL;
		if (*word != '-' && *word != '@')
			return is_jar && (text_ends_with(word, ".jar") ||
					  text_ends_with(word, ".war")) ?
				       word :
				       "";
		is_jar |= !strcmp(word, "-jar");
	}
}

/* Returns the word, "" if there is none, or NULL if the words ended first. */
static const char *find_script(const struct interpreter *interpreter, struct reader *words)
{
	for (struct reader start = *words;;) {
		const char *word = reader_string(words);

		if (words->failed)
			return NULL;
		if (matches(interpreter->no_script, word))
			return "";
		if (matches(interpreter->joined, word))
			return strchr(word, word[1] == '-' ? '=' : 'm') + 1;
		if (!strcmp(word, "--") || matches(interpreter->next, word)) {
			word = reader_string(words);
			return words->failed ? NULL : word;
		}
		if (matches(interpreter->valued, word))
			reader_string(words);
		else if (*word == '@')
			return find_jar(&start);
		else if (*word != '-' && *word != '+')
			return word;
		else if (!matches(interpreter->plain, word))
			return "";
	}
}

static void append_word(char *name, const char *word, size_t size)
{
	char *end = name + strlen(name);

	if (*name && size)
		*end++ = ' ';
	*(char *)mempcpy(end, word, MIN(size, PROGRAM_WORD_SIZE - 1)) = '\0';
}

/* Of a script's path, or of Java's "MODULE/CLASS". What a descriptor holds has no name. */
static void append_last_part(char *name, const char *path)
{
	const char *end = path + strlen(path), *start;

	while (end > path && end[-1] == '/')
		end--;
	for (start = end; start > path && start[-1] != '/';)
		start--;
	if (!text_starts_with(path, "/proc/") && !text_starts_with(path, "/dev/fd/"))
		append_word(name, start, end - start);
}

enum command_reading command_line_name(const struct command_line *command, size_t size,
				       char name[PROGRAM_NAME_SIZE])
{
	struct reader words = reader_of(command->arguments, size - sizeof(*command));
	const struct interpreter *interpreter = interpreters;
	char file[sizeof(command->file) + 1] = "", path[sizeof(command->path) + 1] = "";
	const char *script;

	memcpy(file, command->file, sizeof(command->file));
	memcpy(path, command->path, sizeof(command->path));
	*name = '\0';
	while (!matches(interpreter->files, file)) {
		if (++interpreter < interpreters + ARRAY_SIZE(interpreters))
			continue;
		/* Not the file's name, if there is a choice: redis-server is a link to another. */
		append_last_part(name, path);
		append_word(name, file, *name ? 0 : strlen(file));
		return COMMAND_NAMED;
	}
	append_word(name, file, strcspn(file, "."));
	script = text_basename(reader_string(&words));
	if (words.failed || !matches(interpreter->files, script + (*script == '-'))) {
		/* The path is a script's if that has a line with #!. */
		if (!matches(interpreter->files, text_basename(path)))
			append_last_part(name, path);
		return COMMAND_REWRITTEN;
	}
	script = find_script(interpreter, &words);
	if (script)
		append_last_part(name, script);
	return script ? COMMAND_NAMED : COMMAND_CUT_SHORT;
}
