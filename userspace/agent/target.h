/* What is to be profiled: checked, told to BPF, and watched for its end. */
#pragma once

#include "agent/collector.h"
#include "base/array.h"

struct target {
	ARRAY(struct target_process {
		pid_t pid;
		int pidfd;
	})
	processes;
	size_t running; /* how many of them have not exited */
	int epoll; /* readable when one has */
	bool is_command;
};

/* The functions that return an int log their failure. */

/* Checks the target, and fills in its part of `sampling`. `command` is a pid, or 0. */
int target_open(struct target *target, const struct agent_config *config, pid_t command,
		struct sampler_config *sampling);
void target_close(struct target *target);

/* Tells a collector that has started which processes to sample. */
int target_enrol(const struct target *target, struct collector *collector, bool with_descendants);

/* Whether the target is made of processes, and they have all exited. */
bool target_has_ended(struct target *target);
