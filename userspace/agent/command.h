/* The program after `--`: forked early, held until sampling has begun, and waited for. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define EXIT_OWN_FAILURE 125 /* 1 would pass for the command's own status */
#define EXIT_NOT_EXECUTABLE 126
#define EXIT_NOT_FOUND 127

struct command {
	char *const *words;
	pid_t pid; /* 0: there is none */
	int socket; /* to the child, until its exec */
	bool released;
};

/*
 * Call it before cprof changes its signals or limits, which the command inherits as they are now.
 * Unless `output` is 0, that descriptor becomes its standard output and error.
 * Returns 0, or logs an error and returns cprof's exit status.
 */
int command_prepare(struct command *command, char *const *words, int output);

/* Lets it exec. Returns as command_prepare() does. */
int command_release(struct command *command);

/* Waits for it, and returns its status as a shell would. One that was never released just ends. */
int command_wait(struct command *command);
