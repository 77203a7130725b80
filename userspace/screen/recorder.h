/*
 * The live run behind the screen. It is a process in a session of its own, so that it goes on
 * draining the kernel whatever happens to the terminal. Its intervals come through a pipe.
 */
#pragma once

#include "agent/agent.h"
#include "screen/source.h"

struct recorder {
	pid_t pid; /* 0 if there is none */
	int pipe; /* -1 once the run has ended */
	struct buffer pending;
};

/* Both return 0 or a logged error. Reading does not block. */
int recorder_start(struct recorder *recorder, struct agent_config config);
int recorder_read(struct recorder *recorder, struct source *source);

/* Ends the run and its command, and waits for them. Returns the exit status. */
int recorder_stop(struct recorder *recorder);
