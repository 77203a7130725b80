/* What the commands that read profiles share: filters, reading files and the history, and writing
 * the result. */
#pragma once

#include "base/options/time_parse.h"
#include "cli/naming.h"
#include "cli/selection.h"
#include "cli/view.h"
#include "output/output_sink.h"
#include "query/page_source.h"

/* Zero it, and parse view_options, selection_options, naming_options and query_options into it. */
struct query {
	struct view view;
	struct selection selection;
	struct naming naming;
	const char *store_dir, *since, *until, *sample_type;

	enum profile_mode text_mode; /* of files that do not tell their own */
	const char *mode_source; /* what has settled the mode, for messages; or NULL */
	bool is_diff; /* so a page has no timeline */
	bool has_read_file;
	struct profile_info first_file;
	struct output_sink *sink;
	struct page_history history; /* of the last page that was read */
};

extern const struct option_spec query_options[], query_range_options[], query_file_options[];

#define QUERY_TIME_HELP                                                              \
	"T is 10m (ago), 14:05, 2026-12-25 14:05, 2026-12-25T14:05Z, @1798000000,\n" \
	"yesterday or now."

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

/* Whether a filter asks for a name, which may be mistyped. */
bool query_names_someone(const struct query *query);

/* Says why the history has nothing for the request, and what it has. Returns EXIT_FAILURE. */
int query_refuse_empty(struct query *query, const struct store_query *request);

/* Warns if the first interval comes well after the start of the range. */
void query_warn_of_late_start(const struct store_query *request, const struct store_notes *notes,
			      const struct profile_info *first);

/* Warns if waits lack the threads or the wakers that were asked for. */
void query_warn_of_waits(const struct query *query, const struct profile *profile);

/* `before` is NULL but for a diff. */
int query_write(struct query *query, const struct profile *before,
		const struct store_result *result);

void query_free(struct query *query);
