/* Which findings are shown, and in what order. */
#include <errno.h>
#include <math.h>
#include <string.h>

#include "query/explain.h"

#define MANY 3

static double overlap_of(const struct finding *a, const struct finding *b)
{
	return finding_overlap(a->start, a->end, b->start, b->end);
}

static bool is_stall(const struct finding *finding)
{
	return mode_specs[profile_info(finding->tracks->profile)->mode].is_time;
}

static double size_of(const struct finding *finding)
{
	return fabs(finding->load) * finding->seconds;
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

static bool is_of_bursts(const struct explanation *explanation, const struct finding *whole)
{
	size_t bursts = 0;

	array_for_each(other, &explanation->all)
		bursts += other != whole && other->tracks == whole->tracks &&
			  overlap_of(other, whole) > 0 && is_of_same_code(other, whole);
	return bursts >= MANY;
}

/* The ups and downs of a long change are no news, nor is its end. */
static bool is_part_of(const struct explanation *explanation, const struct finding *part,
		       const struct finding *whole)
{
	bool is_opposite = part->load * whole->load < 0;
	uint64_t slack = (whole->end - whole->start) / 50;

	if (part == whole || part->tracks != whole->tracks)
		return false;
	if (!is_of_same_code(part, whole) ||
	    (fabs(part->load) > 1.5 * fabs(whole->load) && !is_of_bursts(explanation, whole)))
		return false;
	if (is_opposite && part->start + slack >= whole->end && part->start <= whole->end + slack)
		return true;
	/* What a function was replaced by has the same callers, and lasts as long. */
	return size_of(part) < size_of(whole) && overlap_of(part, whole) > 0 &&
	       !(is_opposite && overlap_of(part, whole) > 0.5);
}

/*
 * A service's requests each take a clump of samples, in one of many functions. For its function a
 * large one is rare, but the root has others like it, and its own load does not show them.
 */
static bool is_one_of_many(const struct explanation *explanation, const struct finding *finding)
{
	size_t others = 0;

	array_for_each(other, &explanation->all)
		others += other->tracks == finding->tracks && other->root == finding->root &&
			  overlap_of(other, finding) == 0 &&
			  size_of(other) >= size_of(finding) / 2 &&
			  !is_of_same_code(other, finding);
	return !finding->shows_in_root && others >= MANY;
}

static bool is_shown(const struct explanation *explanation, const struct finding *finding)
{
	array_for_each(other, &explanation->all)
		if (!other->is_hidden &&
		    (is_part_of(explanation, finding, other) || other->replaces == finding))
			return false;
	return !finding->is_hidden;
}

/* Old history has a change's path in long steps, and its exact time only in the load. */
static void sharpen(struct explanation *explanation, struct finding *exact)
{
	array_for_each(rough, &explanation->all) {
		if (rough->tracks >= exact->tracks || is_stall(rough) ||
		    overlap_of(rough, exact) == 0 || strcmp(root_of(rough), root_of(exact)) != 0 ||
		    rough->load * exact->load < 0 || size_of(exact) < size_of(rough) / 2 ||
		    size_of(rough) < size_of(exact) / 2)
			continue;
		rough->start = exact->start;
		rough->end = exact->end;
		rough->seconds = exact->seconds;
		rough->load = exact->load;
		rough->is_tiny = exact->is_tiny;
		exact->is_hidden = true;
	}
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
		if (!other->is_hidden && stage_of(other) > stage_of(finding) &&
		    overlap_of(finding, other) >= 0.3)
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
		if (!is_stall(finding))
			sharpen(explanation, finding);
	array_for_each(finding, &explanation->all)
		finding->is_hidden |= finding->is_tiny || is_one_of_many(explanation, finding) ||
				      (is_stall(finding) && finding->load < 0);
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
