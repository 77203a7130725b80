/*
 * A change starts at an edge, where the mean of the next few cells differs from that of those
 * before. The edge must stand out from the noise of sampling, and from all other places of the same
 * load at the same width. So a load that swings, drifts or has a job every minute sets its own bar.
 */
#include "query/changes.h"

#include <errno.h>
#include <math.h>
#include <stdbool.h>

#include "base/macros.h"

#define SIGMAS 6
#define MEDIANS 11 /* 7.4 standard deviations, as real loads have long tails */
#define FEW_PLACES 12 /* with so many that do not overlap, the bar is twice as high */
#define LEAST_SHARE 0.1 /* of the load itself */
#define BEFORE_CELLS 18
#define LONGEST_WIDTH 700 /* seconds */
#define MAX_WIDTHS 12
#define MAX_CHANGES 32

/* What comes so often, at half the size or more, is usual. */
#define USUAL_EVERY (15 * 60)
#define MIN_USUAL_COUNT 3
#define MAX_USUAL_COUNT 24
#define QUIET_SPACINGS 12 /* but not if it starts only after so many times its spacing */

/* It compares `width` cells from `at` with those from `first` up to there. */
struct edge {
	size_t first, at, width;
	double before, after; /* the loads */
	double score; /* their difference, weighed so that any length gives the same variance */
};

struct rivals {
	size_t count, with_lesser; /* of half the size, and of a third */
	struct stretch span; /* of them and the edge */
};

struct search {
	const struct change_rules *rules;
	const double *sums;
	size_t bounds[2 * MAX_CHANGES + 4]; /* in order: 0, the ends of each change, the count */
	size_t bound_count;
};

static double mean(const struct search *search, size_t first, size_t end)
{
	return stretch_mean(search->rules, search->sums, (struct stretch){ first, end });
}

static double length(const struct change_rules *rules, size_t first, size_t end)
{
	return rules->seconds[end] - rules->seconds[first];
}

static double cell_length(const struct change_rules *rules)
{
	return length(rules, 0, rules->count) / (double)rules->count;
}

static double weight(const struct change_rules *rules, struct stretch a, struct stretch b)
{
	double one = length(rules, a.first, a.end), other = length(rules, b.first, b.end);

	return sqrt(one * other / (one + other));
}

/* `bound` is the last one before the edge: what lies beyond it belongs to another level. */
static inline struct edge look(const struct search *search, size_t bound, size_t at, size_t width)
{
	size_t first = at - MIN(at - bound, MAX(2 * width, BEFORE_CELLS));

	return (struct edge){
		first, at, width, mean(search, first, at), mean(search, at, at + width), 0
	};
}

static double score_of(const struct search *search, struct edge edge)
{
	return (edge.after - edge.before) *
	       weight(search->rules, (struct stretch){ edge.first, edge.at },
		      (struct stretch){ edge.at, edge.at + edge.width });
}

#define for_each_place(search, width, bound, at)                            \
	for (const size_t *bound = (search)->bounds;                        \
	     bound + 1 < (search)->bounds + (search)->bound_count; bound++) \
		for (size_t at = *bound + MAX(CHANGES_MIN_BEFORE, width);   \
		     (at) + (width) <= bound[1]; (at)++)

/* Samples are counted, so their variance is their number. */
static double clarity_of(const struct change_rules *rules, double score, double one, double other)
{
	return fabs(score) / sqrt(rules->unit * (one + other) / 2);
}

static bool matters(const struct change_rules *rules, double usual, double load)
{
	return fabs(load - usual) >= MAX(rules->least, LEAST_SHARE * usual);
}

/* Its score is 0 if none passes the noise of sampling. */
static struct edge find_edge(const struct search *search, size_t width)
{
	struct edge best = { .width = width };

	for_each_place(search, width, bound, at) {
		struct edge edge = look(search, *bound, at, width);

		if (!matters(search->rules, edge.before, edge.after))
			continue;
		edge.score = score_of(search, edge);
		if (fabs(edge.score) > fabs(best.score) &&
		    clarity_of(search->rules, edge.score, edge.before, edge.after) >= SIGMAS)
			best = edge;
	}
	return best;
}

/* How far from `from`, one way, the load stays nearer to `level` than to `other`. */
static size_t follow(const struct search *search, size_t from, bool forwards, double level,
		     double other, size_t width)
{
	const struct change_rules *rules = search->rules;
	double gain = 0, most = 0, patience = cell_length(rules) * (double)MAX(width, 3) / 2;
	size_t reach = from;

	for (size_t at = from; at != (forwards ? rules->count : 0) && gain > most - patience;) {
		size_t cell = forwards ? at++ : --at;
		double side = (mean(search, cell, cell + 1) - other) / (level - other) - 0.5;

		gain += side * length(rules, cell, cell + 1);
		if (gain > most) {
			most = gain;
			reach = at;
		}
	}
	return reach;
}

/* Of the two levels that meet at an edge, the unusual one is that which ends, or ends sooner. */
static struct stretch find_period(const struct search *search, const struct edge *edge)
{
	size_t count = search->rules->count, at = edge->at;
	size_t first = follow(search, at, false, edge->before, edge->after, edge->width);
	size_t end = follow(search, at, true, edge->after, edge->before, edge->width);
	bool is_before = first >= CHANGES_MIN_BEFORE ? end == count || at - first < end - at :
						       edge->score < 0 && 10 * at < end - at;
	double usual = is_before ? edge->after : edge->before;
	struct stretch period = { is_before ? first : at, is_before ? at : end };

	/* The edge's own width may be more or less than the period's. */
	for (int round = 0; round < 2 && period.first < period.end; round++) {
		double level = mean(search, period.first, period.end);

		period.first = follow(search, period.end, false, level, usual, edge->width);
		period.end = follow(search, period.first, true, level, usual, edge->width);
	}
	/* A lull of a moment at the very end is no end. */
	if (period.first < period.end &&
	    count - period.end < MIN(edge->width, period.end - period.first) / 8)
		period.end = count;
	return period;
}

static void add_bound(struct search *search, size_t bound)
{
	size_t at = search->bound_count++;

	for (; at && search->bounds[at - 1] > bound; at--)
		search->bounds[at] = search->bounds[at - 1];
	search->bounds[at] = bound;
}

/* Noise goes with the load, so it is judged where that is near the lower side of the edge. */
static bool is_comparable(const struct search *search, const struct edge *edge, struct edge other)
{
	double low = MIN(edge->before, edge->after), least = search->rules->least;

	return other.before >= (low - least) / 2 && other.before <= 2 * low + least;
}

/*
 * The bounds are those with the edge's period. Few places tell little, so they raise the bar.
 * `rivals` gets the other edges that come near its size.
 */
static bool is_above_unrest(const struct search *search, const struct edge *edge,
			    struct rivals *rivals)
{
	size_t places = 0, loud = 0, next_rival = 0, next_lesser = 0;
	double bar;

	for_each_place(search, edge->width, bound, at)
		places += is_comparable(search, edge, look(search, *bound, at, edge->width));
	if (!places)
		return false;
	bar = MEDIANS * (1 + FEW_PLACES * (double)edge->width / (double)places);
	*rivals = (struct rivals){ .span = { edge->at, edge->at + edge->width } };
	for_each_place(search, edge->width, bound, at) {
		struct edge other = look(search, *bound, at, edge->width);
		double size = fabs(score_of(search, other) / edge->score);

		loud += is_comparable(search, edge, other) && size * bar > 1;
		if (size > 1.0 / 3 && at >= next_lesser) {
			rivals->with_lesser++;
			next_lesser = at + 2 * edge->width;
		}
		if (size > 0.5 && at >= next_rival) {
			rivals->count++;
			rivals->span.first = MIN(rivals->span.first, at);
			rivals->span.end = MAX(rivals->span.end, at + edge->width);
			next_rival = at + 2 * edge->width;
		}
	}
	return 2 * loud < places;
}

/* Gives the period of the change, which is empty if the edge is usual. */
static struct stretch judge(const struct search *search, const struct edge *edge, bool *is_doubtful)
{
	size_t count = search->rules->count, spacing;
	double usual_count = length(search->rules, 0, count) / USUAL_EVERY;
	struct stretch period = find_period(search, edge);
	struct search with = *search;
	struct rivals rivals;

	add_bound(&with, period.first);
	add_bound(&with, period.end);
	/* A far shorter period has to stand out among edges of its own width. */
	if (4 * (period.end - period.first) <= edge->width ||
	    !is_above_unrest(&with, edge, &rivals))
		return (struct stretch){ 0 };
	usual_count = MIN(MAX(usual_count, MIN_USUAL_COUNT), MAX_USUAL_COUNT);
	if ((double)rivals.count < usual_count) {
		/* The largest of many small random bursts is often twice the size of a dozen
		 * others. */
		*is_doubtful = (double)rivals.with_lesser >= usual_count &&
			       fabs(edge->after - edge->before) * (double)edge->width <
				       4 * search->rules->least;
		return period;
	}
	/* Bursts that were not there before are one change, from the first to the last. */
	spacing = (rivals.span.end - rivals.span.first) / rivals.count + 1;
	if (edge->score < 0 || rivals.span.first < QUIET_SPACINGS * spacing ||
	    search->bound_count > 2)
		return (struct stretch){ 0 };
	return (struct stretch){ rivals.span.first,
				 rivals.span.end + 3 * spacing < count ? rivals.span.end : count };
}

static struct change compare(const struct search *search, struct stretch period,
			     struct stretch usual)
{
	double load = mean(search, period.first, period.end);
	double other = mean(search, usual.first, usual.end);

	return (struct change){ period, usual, load - other,
				clarity_of(search->rules,
					   (load - other) * weight(search->rules, period, usual),
					   load, other),
				false };
}

/* What is usual is the time before, as far as it has one level; at the very start, the time after.
 */
static struct change describe(const struct search *search, struct stretch period)
{
	size_t cells = MIN(MAX(period.end - period.first, 5 * BEFORE_CELLS), 20 * BEFORE_CELLS);
	struct stretch usual = { period.first - MIN(period.first, cells), period.first };

	if (period.first < CHANGES_MIN_BEFORE && period.end < search->rules->count)
		usual = (struct stretch){ period.end,
					  MIN(period.end + cells, search->rules->count) };
	for (size_t i = 0; i < search->bound_count; i++) {
		size_t bound = search->bounds[i];

		if (usual.end == period.first && bound > usual.first &&
		    bound + CHANGES_MIN_BEFORE <= usual.end)
			usual.first = bound;
	}
	return usual.first < usual.end ? compare(search, period, usual) : (struct change){ 0 };
}

static bool is_sound(const struct search *search, const struct change *change)
{
	double usual = change->clarity >= SIGMAS ?
			       mean(search, change->usual.first, change->usual.end) :
			       INFINITY;

	return matters(search->rules, usual, usual + change->load);
}

static bool are_alike(const struct change_rules *rules, const struct change *a,
		      const struct change *b)
{
	double ratio = a->load * length(rules, a->period.first, a->period.end) /
		       (b->load * length(rules, b->period.first, b->period.end));

	return ratio > 0.6 && ratio < 1 / 0.6;
}

/* Whether changes like `change` come on a schedule all the time, with `next` as the one after it.
 */
static bool is_scheduled(const struct changes *changes, const struct change_rules *rules,
			 const struct change *change, const struct change *next)
{
	double start = rules->clock[change->period.first];
	double every = fabs(rules->clock[next->period.first] - start);
	double slack = MAX(every / 50, 1.5 * cell_length(rules));
	size_t count = 0;

	if (every < 3 * slack || !are_alike(rules, change, next))
		return false;
	array_for_each(other, &changes->all)
		count += fabs(remainder(rules->clock[other->period.first] - start, every)) <=
				 slack &&
			 are_alike(rules, change, other);
	return count >= 3 && (double)count >= 0.75 * floor(length(rules, 0, rules->count) / every);
}

static void drop_scheduled(struct changes *changes, const struct change_rules *rules)
{
	uint64_t scheduled = 0;
	size_t count = 0;

	array_for_each(change, &changes->all)
		array_for_each(next, &changes->all)
			if (is_scheduled(changes, rules, change, next))
				scheduled |= 1ULL << (change - changes->all.items);
	for (size_t i = 0; i < changes->all.count; i++)
		if (!(scheduled >> i & 1))
			changes->all.items[count++] = changes->all.items[i];
	changes->all.count = count;
}

/* Whether `period` differs from a steady `usual` by `share` of that. */
static bool has_crept(const struct search *search, struct stretch period, struct stretch usual,
		      double share)
{
	size_t width = MIN(period.end - period.first, usual.end / 4);
	struct change change;
	double level;

	if (!width || usual.end < BEFORE_CELLS)
		return false;
	change = compare(search, period, usual);
	level = mean(search, 0, usual.end);
	if (!is_sound(search, &change) || fabs(change.load) < share * level)
		return false;
	for (size_t at = 0; at + width <= usual.end; at++)
		if (fabs(mean(search, at, at + width) - level) > fabs(change.load) / 3)
			return false;
	return true;
}

/* A ramp has no edge. So the range is compared with the time before, and its end with the start. */
static int find_ramp(const struct search *search, struct changes *changes)
{
	struct stretch asked = search->rules->asked, before = { 0, asked.first };
	struct stretch early = { 0, asked.end / 4 },
		       late = { asked.end - asked.end / 8, asked.end };

	for (size_t i = 1; i + 1 < search->bound_count; i++)
		if (search->bounds[i] < asked.end)
			return 0;
	if (has_crept(search, late, early, 1.5)) {
		double usual = mean(search, 0, early.end);

		/* From where it has come a fifth of the way. */
		late.first = follow(search, late.first, false,
				    usual + 0.4 * (mean(search, late.first, late.end) - usual),
				    usual, early.end);
		late.first = MAX(late.first, early.end);
		return array_push(&changes->all, compare(search, late, early));
	}
	return has_crept(search, asked, before, 0.5) ?
		       array_push(&changes->all, compare(search, asked, before)) :
		       0;
}

int changes_find(struct changes *changes, const struct change_rules *rules, const double *sums)
{
	struct search search = { rules, sums, { 0, rules->count }, 2 };
	double cell = cell_length(rules);
	struct edge edges[MAX_WIDTHS]; /* the best of each width */
	size_t widths = 0;

	changes->all.count = 0;
	for (size_t width = 1;
	     widths < MAX_WIDTHS && (width == 1 || (double)width * cell <= LONGEST_WIDTH);
	     width *= 2)
		edges[widths++] = find_edge(&search, width);
	while (search.bound_count < 2 * MAX_CHANGES + 2) {
		struct edge *best = &edges[0];
		struct change change = { 0 };
		bool is_doubtful = false;
		struct stretch period;

		for (size_t i = 1; i < widths; i++)
			best = fabs(edges[i].score) > fabs(best->score) ? &edges[i] : best;
		if (best->score == 0)
			break;
		period = judge(&search, best, &is_doubtful);
		if (period.first < period.end)
			change = describe(&search, period);
		if (!is_sound(&search, &change)) {
			best->score = 0;
			continue;
		}
		change.is_doubtful = is_doubtful;
		if (array_push(&changes->all, change))
			return -ENOMEM;
		add_bound(&search, period.first);
		add_bound(&search, period.end);
		for (size_t i = 0; i < widths; i++)
			edges[i] = find_edge(&search, edges[i].width);
	}
	/* An earlier change that was found later is no part of what is usual. */
	array_for_each(change, &changes->all) {
		struct change again = describe(&search, change->period);

		again.is_doubtful = change->is_doubtful;
		if (is_sound(&search, &again) && again.load * change->load > 0)
			*change = again;
	}
	drop_scheduled(changes, rules);
	return find_ramp(&search, changes);
}
