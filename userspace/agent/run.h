/* The state of a run, which agent.c sets up and run_loop.c drives. */
#pragma once

#include "agent/command.h"
#include "agent/target.h"
#include "base/intern.h"
#include "base/worker/metrics_file.h"

struct run {
	const struct agent_config *config;
	struct command command;
	struct target target;
	struct worker_pool *pool;
	char *cache_dir;
	struct output *output;
	struct metrics_file *metrics; /* or NULL */
	struct collector collector;
	int signals; /* a signalfd */

	uint64_t start, end; /* of sampling; `end` is 0 until then */
	uint64_t next_interval, next_tick;
	bool signalled, output_failed;
	struct intern told; /* for summary_log_news() */
};

/* Samples until the end, and submits every interval. Returns 0 or a negative errno, logged. */
int run_loop(struct run *run);

/* Acts on the signals that have come. Returns whether there were any. */
bool run_take_signals(struct run *run);
