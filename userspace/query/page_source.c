#include "query/page_source.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "format/read_error.h"
#include "query/explain.h"
#include "store/summary.h"

static void add_mark(struct page_history *history, const struct finding *finding)
{
	const struct wait_stack path = { finding->tracks->profile, finding->path.items,
					 finding->path.count };
	struct page_mark *mark = &history->marks[history->mark_count];
	size_t own = wait_site_of_call(path, false).own;

	history->periods[history->mark_count][0] = finding->start;
	history->periods[history->mark_count++][1] = finding->end;
	mark->load = finding->load;
	buffer_append_string(&mark->process, roots_name(&finding->tracks->roots, finding->root));
	if (path.depth)
		buffer_append_string(&mark->function,
				     wait_stack_name(path, own < path.depth ? own : 0));
}

static int find_marks(struct store_query query, struct page_history *history)
{
	struct explanation explanation = { .by = GROUP_LABEL + LABEL_PROCESS };
	struct filter filter = *query.filter;
	int err;

	filter.stalls = mode_specs[query.mode].is_time;
	filter.merges =
		((1U << LABEL_PUBLIC_COUNT) - 1) & ~(1U << LABEL_COMM | 1U << LABEL_PROCESS);
	query.filter = &filter;
	err = explain_add(&explanation, &query);
	if (!err && explain_rank(&explanation))
		err = read_error_log(-ENOMEM, query.dir);
	for (size_t i = 0; !err && i < MIN(explanation.ranked.count, PAGE_MARKS); i++)
		add_mark(history, explanation.ranked.items[i]);
	explain_free(&explanation);
	return err;
}

/* Old history knows its load at finer times than its stacks. */
static int refine_loads(struct store_query query, const struct time_cuts *cuts,
			struct timed_samples *timed)
{
	struct store_result fine;
	int err;

	query.detail = DETAIL_LOAD;
	query.since = NEVER;
	query.until = 0;
	array_for_each(slice, &timed->stacks.all) {
		query.since = MIN(query.since, slice->start);
		query.until = MAX(query.until, slice->end);
	}
	err = store_query_run_timed(&query, cuts, &fine);
	if (!err) {
		const struct timed_samples coarse = *timed;

		timed->loads = fine.timed->loads;
		timed->sources = fine.timed->sources;
		fine.timed->loads = coarse.loads;
		fine.timed->sources = coarse.sources;
	}
	store_result_free(&fine);
	return err;
}

int page_source_read(const struct store_query *query, struct page_history *history,
		     struct store_result *result)
{
	struct store_query quiet = *query;
	struct filter filter = *query->filter;
	struct time_cuts cuts = { (const uint64_t *)history->periods, 0 };
	int err;

	filter.census = NULL;
	quiet.filter = &filter;
	quiet.is_quiet = true;
	err = find_marks(quiet, history);
	cuts.count = 2 * history->mark_count;
	err = err ?: store_query_run_timed(query, &cuts, result);
	if (err)
		return err;
	if (strcmp(query->dir, STORE_DEFAULT_DIR) != 0 &&
	    !(history->dir = realpath(query->dir, NULL)))
		return read_error_log(-errno, query->dir);
	if (result->notes.coarse_level < 2 || !profile_total(result->profile))
		return 0;
	summary_append_losses(&history->losses, result->notes.coarse_level, query->mode,
			      DETAIL_FUNCTIONS);
	if (query->mode != PROFILE_CPU || filter_reads_stacks(&filter))
		return 0;
	return refine_loads(quiet, &cuts, result->timed);
}

void page_source_free(struct page_history *history)
{
	free(history->dir);
	buffer_free(&history->naming);
	buffer_free(&history->losses);
	for (size_t i = 0; i < history->mark_count; i++) {
		buffer_free(&history->marks[i].process);
		buffer_free(&history->marks[i].function);
	}
	*history = (struct page_history){ 0 };
}
