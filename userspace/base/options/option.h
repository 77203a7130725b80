/*
 * Command lines. One table of options gives the parser, --help, the settings of a --config file
 * and bash completion. Every command has --help, --version and --bash-completion for free.
 *
 * Long options can't be abbreviated: a new option would break what relied on that.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/array.h"

#define EXIT_USAGE 2

/* What the option's field in the command's settings is. */
enum option_type {
	OPTION_FLAG, /* bool; takes yes or no in a file, and after "=" */
	OPTION_NUMBER, /* uint64_t */
	OPTION_TIME, /* uint64_t, nanoseconds */
	OPTION_SIZE, /* uint64_t, bytes */
	OPTION_TEXT, /* const char *, never empty; an argument FILE, DIR or PATH completes as one */
	OPTION_CHOICE, /* int or an enum: the index of the word */
	OPTION_LIST, /* struct option_list: each use adds an item */
	OPTION_CUSTOM, /* whatever `parse` fills in */
	OPTION_CONFIG, /* no field: names a file of settings, over which the command line wins */
};

struct option_list {
	ARRAY(const char *) values; /* the caller frees it with array_free() */
};

struct option_spec {
	const char *name; /* NULL ends a table */
	char letter; /* or 0 */
	enum option_type type;
	size_t offset; /* of the field */
	const char *argument; /* its name in the help; NULL for a flag */
	const char *help; /* one paragraph */

	uint64_t min, max; /* of a number, time or size; a max of 0 is none */
	const char *(*choice)(size_t index); /* the words in turn, then NULL */

	/*
	 * Returns NULL, or what is wrong with the value, such as "give NAME=VALUE". The text lasts
	 * until option_result_free(). A list's `parse` only checks: its field is NULL.
	 */
	const char *(*parse)(const char *text, void *field);

	unsigned int rivals; /* options that share a number other than 0 exclude each other */
	bool once; /* a second use is an error; by default it replaces the first */
};

/* Defines a function for `choice`. */
#define OPTION_CHOICES(function, ...)                                     \
	static const char *function(size_t index)                         \
	{                                                                 \
		static const char *const words[] = { __VA_ARGS__, NULL }; \
		return words[index];                                      \
	}

struct option_section {
	const char *title;
	const struct option_spec *options; /* NULL ends a list of sections */
	size_t offset; /* added to that of each option, so that commands can share a table */
};

enum option_operands {
	OPERANDS_NONE,
	OPERANDS_FILES, /* anywhere among the options */
	OPERANDS_COMMAND, /* only after "--" */
};

struct option_command {
	const char *program, *verb; /* "cprof" and "report"; the verb may be NULL */
	const char *usage; /* whole lines, without "Usage: " */
	const char *summary; /* one line */
	const char *description; /* whole lines, after the options; or NULL */
	const char *examples; /* whole lines, not indented */
	const struct option_section *sections; /* at most OPTION_MAX options in all */
	enum option_operands operands;

	/* In a program's default command: all of its commands, then NULL. */
	const struct option_command *const *commands;
};

#define OPTION_MAX 64

enum option_source {
	OPTION_UNSET,
	OPTION_FROM_FILE,
	OPTION_FROM_COMMAND_LINE,
};

struct option_result {
	ARRAY(char *) operands; /* followed by NULL if there are any */

	/* Private. */
	const struct option_command *command;
	struct option_slot {
		const struct option_spec *spec;
		void *field;
		enum option_source source;
		const char *text;
	} slots[OPTION_MAX];
	size_t slot_count;
	const char *config_path;
	ARRAY(char *) strings;
};

#define OPTION_CONTINUE (-1)

/*
 * Parses what follows argv[0] into `settings`, which holds the defaults. Returns OPTION_CONTINUE,
 * or else the status to exit with: 0 after --help or --version, EXIT_USAGE or EXIT_FAILURE after
 * a logged error. Either way, free the result once the settings are no longer needed.
 */
int option_parse(const struct option_command *command, int argc, char **argv, void *settings,
		 struct option_result *result);

void option_result_free(struct option_result *result);

/* Where the option with this long name was set. */
enum option_source option_source(const struct option_result *result, const char *name);

/* Whether it was set to a number with no unit. */
bool option_is_bare(const struct option_result *result, const char *name);
