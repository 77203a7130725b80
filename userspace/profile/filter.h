/* Which samples a query keeps. A zeroed filter keeps all, and so does NULL in place of one. */
#pragma once

#include <regex.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What the kernel keeps of a thread's name. */
#define COMM_MAX_LENGTH 15

/* A sample must pass every part that is set. The filter does not own the pids and strings. */
struct filter {
	const uint32_t *pids;
	size_t pid_count;
	const char *comm; /* as it is, as text formats spell it, or before the kernel cut it */
	const char *unit; /* ".service" may be left out */
	const char *container; /* the id or its start */
	bool greps;
	regex_t grep;
};

/*
 * Keeps only samples with a frame that matches an extended regular expression. Returns 0, or a
 * logged -EINVAL or -ENOMEM.
 */
int filter_set_grep(struct filter *filter, const char *pattern);
void filter_free(struct filter *filter);

/* A label that the sample lacks is 0 or "". */
bool filter_keeps_labels(const struct filter *filter, uint32_t pid, const char *comm,
			 const char *unit, const char *container);

/* Whether a sample needs a frame that filter_matches_frame() takes. */
bool filter_greps(const struct filter *filter);

/* Returns 1, 0 or -ENOMEM. */
int filter_matches_frame(const struct filter *filter, const char *name);
