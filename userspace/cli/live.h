/* What is profiled, and how: the options that record and top share. */
#pragma once

#include <limits.h>

#include "agent/agent.h"
#include "base/clock.h"
#include "cli/pid_list.h"
#include "cli/view.h"

#define LIVE_MAX_TIME (36500 * DAY)

/* Start with live_defaults(), and parse the three tables into it. */
struct live {
	struct agent_config agent;
	struct pid_list pid_list;
	uint64_t frequency;
	int unwind;
	char unit[NAME_MAX + 1];
};

extern const struct option_spec live_target_options[], live_sampling_options[],
	live_tuning_options[];

struct live live_defaults(void);

/* Completes `agent` but for its output. Operands are the command. Returns 0 or a logged EXIT_USAGE.
 */
int live_settle(struct live *live, const struct view *view, const struct filter *filter,
		const struct option_result *given);
