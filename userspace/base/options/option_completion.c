/* The script of --bash-completion. It works with or without the package bash-completion. */

#include "base/options/option_internal.h"
#include "base/text.h"

#define FILES "compopt -o filenames 2>/dev/null; kind=(-f)"
#define FOLDERS "compopt -o filenames 2>/dev/null; kind=(-d)"

/* Arguments are completed by the name that they have in the help. */
static const struct {
	const char *argument, *action;
} actions[] = {
	{ "FILE", FILES },
	{ "DIR", FOLDERS },
	{ "PATH", FOLDERS },
	{ "PID", "kind=(-W \"$(cd /proc && echo [0-9]*)\")" },
};

static void write_argument_case(struct buffer *out, const char *verb,
				const struct option_spec *spec)
{
	buffer_printf(out, "\t%s:--%s", verb, spec->name);
	if (spec->letter)
		buffer_printf(out, " | %s:-%c", verb, spec->letter);
	buffer_append_string(out, ") ");
	if (spec->choice) {
		buffer_append_string(out, "kind=(-W '");
		option_list_choices(spec, " ", out);
		buffer_append_string(out, "')");
	}
	for (size_t i = 0; i < ARRAY_SIZE(actions); i++)
		if (text_starts_with(spec->argument, actions[i].argument))
			buffer_append_string(out, actions[i].action);
	buffer_append_string(out, " ;;\n");
}

static const char *verb_of(const struct option_command *command)
{
	return command->verb ? command->verb : "main";
}

static void write_cases(struct buffer *out, const struct option_command *command)
{
	const struct option_section *section;
	const struct option_spec *spec;

	for (section = command->sections; section->options; section++)
		for (spec = section->options; spec->name; spec++)
			if (spec->argument)
				write_argument_case(out, verb_of(command), spec);

	buffer_printf(out, "\t%s:*)\n\t\tkind=(-W \"$verbs", verb_of(command));
	for (section = command->sections; section->options; section++)
		for (spec = section->options; spec->name; spec++)
			buffer_printf(out, " --%s", spec->name);
	for (spec = option_builtins; spec->name; spec++)
		buffer_printf(out, " --%s", spec->name);
	buffer_append_string(out, "\")\n");
	if (command->operands == OPERANDS_FILES)
		buffer_append_string(out, "\t\t[[ $word == -* ]] || { " FILES "; }\n");
	buffer_append_string(out, "\t\t;;\n");
}

/* Finds the verb, and hands what follows "--" to the completion of that command. */
static void write_prelude(struct buffer *out, const struct option_command *command)
{
	buffer_printf(out,
		      "\tlocal word=$2 previous=$3 verb=%s verbs='' kind=(-W '') i\n"
		      "\t[[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}\n",
		      verb_of(command));
	for (size_t i = 0; command->commands && command->commands[i]; i++)
		buffer_printf(out,
			      "\tif ((COMP_CWORD == 1)); then verbs+=' %1$s'; "
			      "elif [[ ${COMP_WORDS[1]} == %1$s ]]; then verb=%1$s; fi\n",
			      command->commands[i]->verb);
	if (command->operands != OPERANDS_COMMAND)
		return;
	buffer_printf(out,
		      "\tfor ((i = 1; i < COMP_CWORD; i++)); do\n"
		      "\t\t[[ $verb == %s && ${COMP_WORDS[i]} == -- ]] || continue\n"
		      "\t\tif declare -F _command_offset >/dev/null; then\n"
		      "\t\t\t_command_offset $((i + 1))\n"
		      "\t\t\treturn\n"
		      "\t\tfi\n"
		      "\t\tverb='' kind=(-f)\n"
		      "\t\t((i + 1 == COMP_CWORD)) && kind=(-c)\n"
		      "\tdone\n",
		      verb_of(command));
}

void option_write_completion(const struct option_command *command, struct buffer *out)
{
	buffer_printf(out, "# Made by `%1$s --bash-completion`.\n_%1$s() {\n", command->program);
	write_prelude(out, command);
	buffer_append_string(out, "\tcase $verb:$previous in\n");
	if (!command->commands)
		write_cases(out, command);
	for (size_t i = 0; command->commands && command->commands[i]; i++)
		write_cases(out, command->commands[i]);
	buffer_printf(out,
		      "\tesac\n"
		      "\tmapfile -t COMPREPLY < <(compgen \"${kind[@]}\" -- \"$word\")\n"
		      "}\n"
		      "complete -F _%1$s %1$s\n",
		      command->program);
}
