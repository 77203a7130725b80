/* What report and diff share: filters, reading files and the history, and writing the result. */
#pragma once

#include "base/options/time_parse.h"
#include "cli/pid_list.h"
#include "cli/view.h"
#include "output/output_sink.h"
#include "profile/filter.h"
#include "store/store_query.h"

/* Zero it, and parse view_options and query_options into it. */
struct query {
	struct view view;
	const char *store_dir, *grep;
	struct pid_list ids[LABEL_COUNT]; /* for the labels that are numbers */
	struct filter filter;

	enum profile_mode text_mode; /* of files that do not tell their own */
	const char *mode_source; /* what has settled the mode, for messages; or NULL */
	struct output_sink *sink;
};

extern struct option_spec query_options[];

/* Adds an option for each label. Call it before any command is parsed. */
void query_options_init(void);

/* All functions that return a number give 0, or the exit status after a logged error. */

/* Settles the options. */
int query_prepare(struct query *query, const struct option_result *given,
		  const struct format *default_format);

/* Either end may be NULL. */
int query_parse_range(const char *since, const char *until, uint64_t now, struct time_range *range);

/* Finds out, before the work of reading, whether the result can be written. */
int query_open_output(struct query *query);

/* Both fail if no sample matches, and refuse a mode other than that of what was read before. */
int query_read_files(struct query *query, char *const *paths, size_t count,
		     struct store_result *result);
int query_read_history(struct query *query, const struct time_range *range,
		       struct store_result *result);

/* `before` is NULL but for a diff. */
int query_write(struct query *query, const struct profile *before,
		const struct store_result *result);

void query_free(struct query *query);
