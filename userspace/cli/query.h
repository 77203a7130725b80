/* What report and diff share: filters, reading files and the history, and writing the result. */
#pragma once

#include "base/options/time_parse.h"
#include "cli/selection.h"
#include "cli/view.h"
#include "output/output_sink.h"
#include "store/store_query.h"

/* Zero it, and parse view_options, selection_options and query_options into it. */
struct query {
	struct view view;
	struct selection selection;
	const char *store_dir;

	enum profile_mode text_mode; /* of files that do not tell their own */
	const char *mode_source; /* what has settled the mode, for messages; or NULL */
	struct output_sink *sink;
};

extern const struct option_spec query_options[];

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
