/* cprof top: a full-screen view of a live run, a history or some files. */
#pragma once

#include "agent/agent.h"
#include "screen/source.h"

struct screen_config {
	struct source *source;
	const struct agent_config *live; /* the run that fills the source; or NULL */
	const char *title; /* says what the source is */
	const struct filter *filter;
	struct format_options options; /* `by` and `frames` */

	/* These return 0 or an exit status, and what they log is shown. */
	void *context;
	int (*check_first)(void *context, const struct strip *strip, const struct profile *sum);
	int (*save_history)(void *context, const struct format_options *options,
			    struct period range, const char *path);
};

/* Returns cprof's exit status, or ends with the signal that asked for that. */
int screen_run(const struct screen_config *config);
