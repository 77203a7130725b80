#include "base/options/option.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/options/option_internal.h"
#include "base/text.h"

/* Beside 0 and a negative errno: a built-in option has done all that there is to do. */
#define FINISHED 1

struct arguments {
	char **next, **end;
};

static const char *take_argument(struct arguments *arguments)
{
	return arguments->next < arguments->end ? *arguments->next++ : NULL;
}

static int add_slots(struct option_result *result, const struct option_spec *spec, char *base)
{
	for (; spec->name; spec++) {
		struct option_slot slot = { .spec = spec,
					    .field = base ? base + spec->offset : NULL };

		if (result->slot_count == OPTION_MAX)
			return log_error(-E2BIG, "this program has too many options");
		if (spec->type == OPTION_CONFIG)
			slot.field = &result->config_path;
		result->slots[result->slot_count++] = slot;
	}
	return 0;
}

static int refuse(const struct option_command *command, const char *what, const char *argument)
{
	return log_error(-EINVAL, "%s '%.200s': see '%s%s%s --help'", what, argument,
			 command->program, command->verb ? " " : "",
			 command->verb ? command->verb : "");
}

static int refuse_option(const struct option_result *result, const char *argument)
{
	const char *best;
	char typed[64];

	/* What follows "=" may be a secret. A name that was cut is unknown all the same. */
	(void)text_format(typed, sizeof(typed), "%.*s", (int)strcspn(argument, "="), argument);
	best = option_suggest(result, typed + strspn(typed, "-"));
	if (best)
		return log_error(-EINVAL, "unknown option '%s': did you mean --%s?", typed, best);
	return refuse(result->command, "unknown option", typed);
}

static int run_builtin(const struct option_command *command, enum builtin builtin)
{
	struct buffer out = {};
	int err;

	if (builtin == BUILTIN_HELP)
		option_write_help(command, &out);
	else if (builtin == BUILTIN_VERSION)
		buffer_printf(&out, "%s %s\n", command->program, CPROF_VERSION);
	else
		option_write_completion(command, &out);
	err = out.error ? out.error : file_write_all(STDOUT_FILENO, out.data, out.size);
	buffer_free(&out);
	if (err && err != -EPIPE)
		return log_error(-EIO, "can't write to standard output: %s", strerror(-err));
	return FINISHED;
}

/* `value` is what was attached to the option, or NULL. */
static int apply(struct option_result *result, struct option_slot *slot, const char *value,
		 struct arguments *arguments)
{
	if (!slot->field)
		return run_builtin(result->command, slot->spec - option_builtins);
	if (!value) {
		value = slot->spec->type == OPTION_FLAG ? "yes" : take_argument(arguments);
		/* "-o --quiet" is a forgotten value; "--output=--quiet" says otherwise. */
		if (!value || text_starts_with(value, "--"))
			value = "";
	}
	return option_set(result, slot, value, OPTION_FROM_COMMAND_LINE, "--");
}

static int parse_long(struct option_result *result, const char *argument,
		      struct arguments *arguments)
{
	const char *name = argument + 2, *end = strchrnul(name, '=');
	struct option_slot *slot = option_find(result, name, end - name);

	if (!slot)
		return refuse_option(result, argument);
	return apply(result, slot, *end ? end + 1 : NULL, arguments);
}

static struct option_slot *find_letter(struct option_result *result, char letter)
{
	for (size_t i = 0; i < result->slot_count; i++)
		if (result->slots[i].spec->letter == letter)
			return &result->slots[i];
	return NULL;
}

static int parse_letters(struct option_result *result, const char *argument,
			 struct arguments *arguments)
{
	int err = 0;

	/* "-output" is a slip, and no request for a file named "utput". */
	if (option_find(result, argument + 1, strcspn(argument + 1, "=")))
		return refuse_option(result, argument);
	for (const char *letter = argument + 1; *letter && !err; letter++) {
		struct option_slot *slot = find_letter(result, *letter);

		if (!slot)
			return refuse_option(result, argument);
		if (slot->spec->type != OPTION_FLAG)
			return apply(result, slot, letter[1] ? letter + 1 : NULL, arguments);
		err = apply(result, slot, NULL, arguments);
	}
	return err;
}

static int add_operand(struct option_result *result, const char *argument, bool after_dashes)
{
	const struct option_command *command = result->command;

	if (command->operands == OPERANDS_NONE)
		return refuse(command, "unexpected argument", argument);
	if (command->operands == OPERANDS_COMMAND && !after_dashes)
		return log_error(-EINVAL,
				 "unexpected argument '%.200s': put -- before a command to profile",
				 argument);
	if (array_reserve(&result->operands, result->operands.count + 2))
		return log_out_of_memory();
	result->operands.items[result->operands.count++] = (char *)argument;
	result->operands.items[result->operands.count] = NULL;
	return 0;
}

static int parse_arguments(struct option_result *result, struct arguments *arguments)
{
	bool after_dashes = false;
	const char *argument;
	int err = 0;

	while (!err && (argument = take_argument(arguments))) {
		if (after_dashes || argument[0] != '-' || !argument[1])
			err = add_operand(result, argument, after_dashes);
		else if (argument[1] != '-')
			err = parse_letters(result, argument, arguments);
		else if (argument[2])
			err = parse_long(result, argument, arguments);
		else
			after_dashes = true;
	}
	if (!err && after_dashes && !result->operands.count &&
	    result->command->operands == OPERANDS_COMMAND)
		return log_error(-EINVAL, "nothing follows '--': give the command to profile");
	return err;
}

int option_parse(const struct option_command *command, int argc, char **argv, void *settings,
		 struct option_result *result)
{
	struct arguments arguments = { argv + 1, argv + argc };
	const struct option_section *section;
	int err = 0;

	*result = (struct option_result){ .command = command };
	for (section = command->sections; section->options && !err; section++)
		err = add_slots(result, section->options, (char *)settings + section->offset);
	if (!err)
		err = add_slots(result, option_builtins, NULL);
	if (!err)
		err = parse_arguments(result, &arguments);
	if (!err && result->config_path)
		err = option_config_read(result, result->config_path);
	if (err == FINISHED)
		return EXIT_SUCCESS;
	if (err)
		return err == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
	return OPTION_CONTINUE;
}

void option_result_free(struct option_result *result)
{
	array_for_each(string, &result->strings)
		free(*string);
	array_free(&result->strings);
	array_free(&result->operands);
}
