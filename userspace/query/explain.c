#include "query/explain.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "format/read_error.h"

#define CONTEXT HOUR
#define MAX_CELLS 65536
#define SHORTEST_CELL (450 * MILLISECOND)
#define MAX_FINDINGS 100 /* of one mode */

static int compare_suspects(const void *left, const void *right, void *context)
{
	const struct suspect *a = left, *b = right;
	const struct tracks *tracks = context;
	int order =
		COMPARE(a->scope.root == SUSPECT_ANY, b->scope.root == SUSPECT_ANY) ?:
			COMPARE(b->change.clarity, a->change.clarity)		    ?:
			COMPARE(a->change.period.first, b->change.period.first)	    ?:
			COMPARE(a->scope.function == SUSPECT_ANY, b->scope.function == SUSPECT_ANY);

	if (!order && a->scope.root != b->scope.root)
		order = strcmp(roots_name(&tracks->roots, a->scope.root),
			       roots_name(&tracks->roots, b->scope.root));
	if (!order && a->scope.function != b->scope.function)
		order = strcmp(profile_string(tracks->profile, a->scope.function),
			       profile_string(tracks->profile, b->scope.function));
	return order ?: COMPARE(a->scope.is_self, b->scope.is_self);
}

/* Whether `other`, which is less clear, is the same change as seen in another load. */
static bool is_echo(const struct suspect *clearest, const struct suspect *other)
{
	const struct stretch *a = &clearest->change.period, *b = &other->change.period;
	double shared = finding_overlap(a->first, a->end, b->first, b->end);

	if (clearest->change.load * other->change.load < 0)
		return false;
	if (other->scope.root == SUSPECT_ANY)
		return shared > 0.1;
	return other->scope.root == clearest->scope.root && shared >= 0.25;
}

/* The clearest suspect of each change stands for it. Its callers may hold more of the load. */
static int add_findings(struct explanation *explanation, struct suspects *suspects)
{
	struct suspect *end = suspects->all.items + suspects->all.count;
	size_t most = explanation->all.count + MAX_FINDINGS;
	int err = 0;

	qsort_r(suspects->all.items, suspects->all.count, sizeof(*end), compare_suspects,
		suspects->tracks);
	for (struct suspect *clearest = suspects->all.items;
	     !err && clearest < end && explanation->all.count < most; clearest++) {
		const struct stretch *period = &clearest->change.period;
		struct suspect *kept = clearest + 1;
		bool shows_in_root = clearest->scope.function == SUSPECT_ANY;
		double load = clearest->change.load;

		for (const struct suspect *other = kept; other < end; other++) {
			const struct stretch *its = &other->change.period;

			if (!is_echo(clearest, other)) {
				*kept++ = *other;
				continue;
			}
			shows_in_root |= other->scope.function == SUSPECT_ANY;
			if (other->scope.root != SUSPECT_ANY &&
			    fabs(other->change.load) > fabs(load) &&
			    finding_overlap(period->first, period->end, its->first, its->end) > 0.8)
				load = other->change.load;
		}
		end = kept;
		err = array_push(&explanation->all, (struct finding){ 0 }) ?:
			      finding_make(&explanation->all.items[explanation->all.count - 1],
					   suspects, clearest, load);
		if (!err)
			explanation->all.items[explanation->all.count - 1].shows_in_root =
				shows_in_root;
	}
	return err;
}

static int add_source(struct explanation *explanation, const struct store_query *query,
		      const struct store_query *wider, uint64_t length)
{
	struct explain_source *source = &explanation->sources[explanation->source_count++];
	struct suspects suspects = { &source->tracks, explanation->shows_all_frames,
				     .total = NULL };
	int err;

	*source = (struct explain_source){ .tracks = { .roots.by = explanation->by,
						       .shortest = MAX(length / MAX_CELLS,
								       SHORTEST_CELL) } };
	err = tracks_read(&source->tracks, wider);
	if (err)
		return err;
	if (source->tracks.all.count > MAX_CELLS)
		log_progress("looking through %zu stacks", source->tracks.all.count);
	err = suspects_find(&suspects, query->since, query->until);
	if (!err && suspects.all.count)
		err = add_findings(explanation, &suspects);
	if (!err && suspects.rules.asked.end) {
		source->start = source->tracks.cells.items[suspects.rules.asked.first].start;
		source->end = source->tracks.cells.items[suspects.rules.asked.end - 1].end;
		source->load = stretch_mean(&suspects.rules, suspects.total, suspects.rules.asked);
	} else if (!err) {
		tracks_free(&source->tracks);
		explanation->source_count--;
	}
	log_progress_clear();
	suspects_free(&suspects);
	return err ? read_error_log(err, query->dir) : 0;
}

int explain_add(struct explanation *explanation, const struct store_query *query)
{
	const struct explain_source *source = &explanation->sources[explanation->source_count];
	struct store_query wider = *query;
	uint64_t start, end;
	int err = 0;

	start = wider.since = query->since - MIN(query->since, CONTEXT);
	end = wider.until = query->until + MIN(NEVER - query->until, CONTEXT);
	wider.detail = DETAIL_FUNCTIONS;
	/* The length of a cell goes by the time that there is, where the range is long. */
	if ((end - start) / MAX_CELLS > SHORTEST_CELL)
		err = store_scan_span(query->dir, query->mode, &start, &end);
	if (err)
		return err == -ENODATA ? 0 : err;
	start = MAX(start, wider.since);
	end = MAX(start, MIN(end, wider.until));
	err = add_source(explanation, query, &wider, end - start);
	if (err || !source->end || query->mode != PROFILE_CPU ||
	    source->tracks.notes.coarse_level < 2 || filter_reads_stacks(query->filter))
		return err;
	wider.detail = DETAIL_LOAD;
	return add_source(explanation, query, &wider, end - start);
}

void explain_free(struct explanation *explanation)
{
	for (size_t i = 0; i < explanation->source_count; i++)
		tracks_free(&explanation->sources[i].tracks);
	array_for_each(finding, &explanation->all)
		array_free(&finding->path);
	array_free(&explanation->all);
	array_free(&explanation->ranked);
}
