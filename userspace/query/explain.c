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

/* How much of the time that either has both have. */
static double overlap(uint64_t start, uint64_t end, uint64_t other_start, uint64_t other_end)
{
	uint64_t first = MAX(start, other_start), last = MIN(end, other_end);

	return first < last ? (double)(last - first) /
				      (double)(MAX(end, other_end) - MIN(start, other_start)) :
			      0;
}

static double overlap_of(const struct finding *a, const struct finding *b)
{
	return overlap(a->start, a->end, b->start, b->end);
}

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
	double shared = overlap(a->first, a->end, b->first, b->end);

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
		double load = clearest->change.load;

		for (const struct suspect *other = kept; other < end; other++) {
			const struct stretch *its = &other->change.period;

			if (!is_echo(clearest, other))
				*kept++ = *other;
			else if (other->scope.root != SUSPECT_ANY &&
				 fabs(other->change.load) > fabs(load) &&
				 overlap(period->first, period->end, its->first, its->end) > 0.8)
				load = other->change.load;
		}
		end = kept;
		err = array_push(&explanation->all, (struct finding){ 0 }) ?:
			      finding_make(&explanation->all.items[explanation->all.count - 1],
					   suspects, clearest, load);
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

static bool is_stall(const struct finding *finding)
{
	return mode_specs[profile_info(finding->tracks->profile)->mode].is_time;
}

static double size_of(const struct finding *finding)
{
	return fabs(finding->load) * (double)(finding->end - MIN(finding->start, finding->end));
}

static const char *root_of(const struct finding *finding)
{
	return roots_name(&finding->tracks->roots, finding->root);
}

/* Whether the function that `other` is about lies on the finding's path. */
static bool has_function_of(const struct finding *finding, const struct finding *other)
{
	const struct profile *profile = finding->tracks->profile;
	uint32_t own = other->path.items[other->anchor < other->path.count ? other->anchor : 0];

	array_for_each(frame, &finding->path)
		if (profile_frame(profile, *frame)->name == profile_frame(profile, own)->name)
			return true;
	return false;
}

static bool is_of_same_code(const struct finding *part, const struct finding *whole)
{
	if (part->root != whole->root || !part->path.count || !whole->path.count)
		return part->root == whole->root && !part->path.count;
	return has_function_of(whole, part) || has_function_of(part, whole);
}

/* The ups and downs of a long change are no news, nor is its end. */
static bool is_part_of(const struct finding *part, const struct finding *whole)
{
	bool is_opposite = part->load * whole->load < 0;
	uint64_t slack = (whole->end - MIN(whole->start, whole->end)) / 50;

	if (part == whole || is_stall(part) != is_stall(whole))
		return false;
	/* The later source has only the load, and adds what the first has missed. */
	if (part->tracks != whole->tracks)
		return part->tracks > whole->tracks && overlap_of(part, whole) > 0.25 &&
		       !strcmp(root_of(part), root_of(whole));
	if (!is_of_same_code(part, whole) || fabs(part->load) > 1.5 * fabs(whole->load))
		return false;
	if (is_opposite && part->start + slack >= whole->end && part->start <= whole->end + slack)
		return true;
	/* What a function was replaced by has the same callers, and lasts as long. */
	return size_of(part) < size_of(whole) && overlap_of(part, whole) > 0 &&
	       !(is_opposite && overlap_of(part, whole) > 0.5);
}

static bool is_shown(const struct explanation *explanation, const struct finding *finding)
{
	array_for_each(other, &explanation->all)
		if (is_part_of(finding, other) || other->replaces == finding)
			return false;
	return finding->load > 0 || !is_stall(finding);
}

/* The largest fall at the same time, if that is at least half as large. */
static const struct finding *find_replaced(const struct explanation *explanation,
					   const struct finding *rise)
{
	const struct finding *found = NULL;

	array_for_each(fall, &explanation->all)
		if (fall->tracks == rise->tracks && -fall->load >= rise->load / 2 &&
		    overlap_of(fall, rise) > 0.5 && (!found || fall->load < found->load))
			found = fall;
	return found;
}

/* More work makes others wait, and a stall leaves less work done. */
static int stage_of(const struct finding *finding)
{
	if (finding->load < 0)
		return 3;
	if (!is_stall(finding))
		return 1;
	return finding->kind == WAIT_RUN_QUEUE || finding->kind == WAIT_GIL ? 2 : 1;
}

/* A cause takes the rank of its largest effect. */
static double rank_of(const struct explanation *explanation, const struct finding *finding)
{
	double rank = size_of(finding);

	array_for_each(other, &explanation->all)
		if (stage_of(other) > stage_of(finding) && overlap_of(finding, other) >= 0.3)
			rank = MAX(rank, size_of(other));
	return rank;
}

static int compare_findings(const void *left, const void *right, void *explanation)
{
	const struct finding *a = *(const struct finding *const *)left;
	const struct finding *b = *(const struct finding *const *)right;

	return COMPARE(rank_of(explanation, b), rank_of(explanation, a)) ?:
		       COMPARE(stage_of(a), stage_of(b))		 ?:
		       COMPARE(size_of(b), size_of(a))			 ?:
									   COMPARE(a, b);
}

int explain_rank(struct explanation *explanation)
{
	array_for_each(finding, &explanation->all)
		if (finding->load > 0 && !is_stall(finding))
			finding->replaces = find_replaced(explanation, finding);
	array_for_each(finding, &explanation->all)
		if (is_shown(explanation, finding) && array_push(&explanation->ranked, finding))
			return -ENOMEM;
	if (explanation->ranked.count)
		qsort_r(explanation->ranked.items, explanation->ranked.count,
			sizeof(const struct finding *), compare_findings, explanation);
	return 0;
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
