#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/options/suggest.h"
#include "cli/commands.h"
#include "cli/query.h"

static const struct option_command *const commands[] = {
	&record_command,  &report_command, &diff_command,   &timeline_command,
	&explain_command, &top_command,	   &doctor_command, NULL,
};
static int (*const runners[])(const struct option_command *command, int argc, char **argv) = {
	record_run, report_run, diff_run, timeline_run, explain_run, top_run, doctor_run,
};

/* Else the next file that is opened would take the place of a closed one, and get its text. */
static int fill_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) != fd)
			return -1;
	return 0;
}

static int run_without_verb(int argc, char **argv)
{
	struct option_command command = record_command;

	command.commands = commands;
	command.usage = "cprof [OPTIONS] [-- COMMAND [ARG...]]\n"
			"cprof report [OPTIONS] [FILE...]\n"
			"cprof diff [OPTIONS] BEFORE AFTER\n"
			"cprof timeline [OPTIONS]\n"
			"cprof explain [OPTIONS]\n"
			"cprof top [OPTIONS] [FILE... | -- COMMAND [ARG...]]\n"
			"cprof doctor [--pid PID]";
	return record_run(&command, argc, argv);
}

static int run_verb(int argc, char **argv)
{
	struct suggestion suggestion = { .typed = argv[0] };

	for (size_t i = 0; commands[i]; i++) {
		if (!strcmp(argv[0], commands[i]->verb))
			return runners[i](commands[i], argc, argv);
		suggest_offer(&suggestion, commands[i]->verb);
	}
	suggest_offer(&suggestion, "help");
	suggest_offer(&suggestion, "version");
	if (suggestion.best)
		return log_error(EXIT_USAGE, "unknown command '%s': did you mean 'cprof %s'?",
				 argv[0], suggestion.best);
	if (!argv[0][strspn(argv[0], "0123456789,")])
		return log_error(EXIT_USAGE, "unknown command '%.200s': put --pid before a pid",
				 argv[0]);
	return log_error(
		EXIT_USAGE,
		"unknown command '%.200s': put -- before a program to profile, or see 'cprof --help'",
		argv[0]);
}

int main(int argc, char **argv)
{
	if (fill_standard_descriptors())
		return EXIT_FAILURE;
	view_options_init();
	selection_options_init();
	if (argc < 2 || argv[1][0] == '-')
		return run_without_verb(argc, argv);
	if (!strcmp(argv[1], "version"))
		return run_without_verb(2, (char *[]){ argv[0], "--version", NULL });
	if (strcmp(argv[1], "help") != 0)
		return run_verb(argc - 1, argv + 1);
	if (argc > 2 && argv[2][0] != '-' && strcmp(argv[2], "help") != 0)
		return run_verb(2, (char *[]){ argv[2], "--help", NULL });
	return run_without_verb(2, (char *[]){ argv[0], "--help", NULL });
}
