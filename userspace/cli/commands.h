/* cprof's commands. Each takes its arguments after argv[0], and returns the exit status. */
#pragma once

#include "base/options/option.h"

#define DEFAULT_FREQUENCY 99

extern const struct option_command record_command, report_command, diff_command, timeline_command,
	explain_command, top_command, doctor_command;

/* `command` is record_command, or the same without its verb. */
int record_run(const struct option_command *command, int argc, char **argv);
int report_run(const struct option_command *command, int argc, char **argv);
int diff_run(const struct option_command *command, int argc, char **argv);
int timeline_run(const struct option_command *command, int argc, char **argv);
int explain_run(const struct option_command *command, int argc, char **argv);
int top_run(const struct option_command *command, int argc, char **argv);
int doctor_run(const struct option_command *command, int argc, char **argv);
