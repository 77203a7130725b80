/* Which samples are shown: the options that record, report and diff share. */
#pragma once

#include "base/options/option.h"
#include "cli/pid_list.h"
#include "profile/census.h"

/* Zero it, and parse selection_options into it. */
struct selection {
	struct pid_list ids[LABEL_COUNT]; /* for the labels that are numbers */
	const char *patterns[FILTER_PATTERNS];
	struct filter filter;
	struct census census;
};

extern struct option_spec selection_options[];

/* Those without --pid and --unit, which in a live run are targets. */
#define SELECTION_LIVE_OPTIONS (selection_options + 2)

/* Adds an option for each label. Call it before any command is parsed. */
void selection_options_init(void);

/* Completes the filter. Returns 0, or the exit status after a logged error. */
int selection_settle(struct selection *selection);

/* Logs an error that ends with what there is instead of the wanted labels. Returns EXIT_FAILURE. */
int selection_refuse(struct selection *selection, const char *format, ...) PRINTF_LIKE(2);

/* For a run that has ended. Warns if there were samples, and the filter has kept none. */
void selection_warn_if_empty(struct selection *selection);

void selection_free(struct selection *selection);
