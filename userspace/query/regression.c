#include "query/regression.h"

#include <errno.h>
#include <string.h>

#include "format/top.h"
#include "profile/merge.h"

static int judge_row(void *context, const char *name, const uint64_t values[SIDE_COUNT])
{
	struct regressions *regressions = context;
	const struct comparison *comparison = &regressions->comparison;
	struct regression row = {
		.values = { values[0], values[1] },
		.percent = 100 * comparison_change(comparison, values) / regressions->total,
	};

	if (row.percent <= regressions->limit * (1 + COMPARISON_ROUNDING) ||
	    comparison_is_noise(comparison, values))
		return 0;
	row.name = strdup(name);
	if (row.name && !array_push(&regressions->found, row))
		return 0;
	free(row.name);
	return -ENOMEM;
}

static int compare_growths(const void *left, const void *right)
{
	const struct regression *a = left, *b = right;

	return COMPARE(b->percent, a->percent) ?: strcmp(a->name, b->name);
}

int regressions_find(struct regressions *regressions, const struct profile *before,
		     const struct profile *after, const struct format_options *options)
{
	/* A row for each pid, say, would make everything new after a restart. */
	const struct format_options rows = {
		.by = group_is_of_locks(options->by) ? options->by : GROUP_DEFAULT,
		.no_offsets = options->no_offsets,
		.stalls = options->stalls,
	};
	struct profile *copies[SIDE_COUNT] = { 0 };
	int err = -ENOMEM;

	regressions->total =
		comparison_amount(&regressions->comparison, SIDE_BEFORE, profile_total(before));
	if (options->frames == FRAMES_PROGRAM) {
		before = copies[SIDE_BEFORE] = profile_copy_program(before);
		after = copies[SIDE_AFTER] = profile_copy_program(after);
	}
	if (before && after)
		err = top_visit_diff(before, after, &rows, judge_row, regressions);
	array_sort(&regressions->found, compare_growths);
	profile_free(copies[SIDE_BEFORE]);
	profile_free(copies[SIDE_AFTER]);
	return err;
}

void regressions_free(struct regressions *regressions)
{
	array_for_each(row, &regressions->found)
		free(row->name);
	array_free(&regressions->found);
}
