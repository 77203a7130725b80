#include "query/finding.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"

/* The path goes on for as long as the next frame has so much of the change. */
#define CALLEE_SHARE 0.75
#define CALLER_SHARE 0.7
#define BROAD_SHARE 0.5 /* where no function has changed more clearly than its root */
#define THREAD_SHARE 0.6

/* Loads are whole numbers here, so that the order of the samples has no effect. */
#define LOAD_ONE 1e13

/* A track within the suspect's scope. */
struct member {
	const struct track *track;
	int64_t excess;
	size_t frames, depth; /* in the pool */
	size_t anchor; /* the place of the scope's function, or the depth */
};

struct inquiry {
	struct suspects *suspects;
	const struct profile *profile;
	const struct suspect *suspect;
	double weights[2]; /* of a nanosecond in the period, and in the usual time */
	ARRAY(struct member) members;
	ARRAY(uint32_t) pool;

	/* Sums by any key, for finding the largest. */
	struct intern keys;
	ARRAY(int64_t) sums;
	int error;
};

/* What a sample adds to the change: less than 0 if it works against it. */
static int64_t excess_of(const struct inquiry *inquiry, const struct track_point *point)
{
	const struct change *change = &inquiry->suspect->change;
	bool is_usual = point->cell >= change->usual.first && point->cell < change->usual.end;

	if (!is_usual && (point->cell < change->period.first || point->cell >= change->period.end))
		return 0;
	return (int64_t)(point->value *
			 llround((double)inquiry->suspects->tracks->cells.items[point->cell]
					 .value_time *
				 inquiry->weights[is_usual]));
}

static void add_to_key(struct inquiry *inquiry, uint32_t key, int64_t excess)
{
	uint32_t id = 0;
	int added = inquiry->error ?: intern_add(&inquiry->keys, &key, sizeof(key), &id);

	if (added < 0 || (added && array_push(&inquiry->sums, 0)))
		inquiry->error = -ENOMEM;
	else
		inquiry->sums.items[id] += excess;
}

/* Gives the key with the largest sum and returns that sum, or 0. Forgets them all. */
static int64_t take_largest(struct inquiry *inquiry, uint32_t *key)
{
	int64_t largest = 0;

	for (uint32_t id = 0; id < inquiry->sums.count; id++) {
		if (inquiry->sums.items[id] > largest) {
			largest = inquiry->sums.items[id];
			*key = *(const uint32_t *)intern_data(&inquiry->keys, id);
		}
	}
	intern_free(&inquiry->keys);
	inquiry->sums.count = 0;
	return largest;
}

static uint32_t name_of(const struct inquiry *inquiry, uint32_t frame)
{
	return profile_frame(inquiry->profile, frame)->name;
}

static int add_member(struct inquiry *inquiry, const struct track *track, struct scope scope)
{
	struct member member = { .track = track, .frames = inquiry->pool.count };
	const uint32_t *frames;

	for (struct track_point point = track_points(track); track_next(&point);)
		member.excess += excess_of(inquiry, &point);
	if (!member.excess)
		return 0;
	frames = suspects_frames(inquiry->suspects, track, &member.depth);
	if (!frames || array_reserve(&inquiry->pool, member.frames + member.depth + 1))
		return -ENOMEM;
	member.anchor = member.depth;
	for (size_t i = 0; i < (scope.is_self ? MIN(member.depth, 1) : member.depth); i++)
		member.anchor = name_of(inquiry, frames[i]) == scope.function ? i : member.anchor;
	if (scope.function != SUSPECT_ANY && member.anchor == member.depth)
		return 0;
	memcpy(inquiry->pool.items + member.frames, frames, member.depth * sizeof(*frames));
	inquiry->pool.count += member.depth;
	return array_push(&inquiry->members, member);
}

static uint32_t find_root(struct inquiry *inquiry)
{
	uint32_t root = inquiry->suspects->tracks->all.items[0].root;

	array_for_each(track, &inquiry->suspects->tracks->all) {
		int64_t excess = 0;

		for (struct track_point point = track_points(track); track_next(&point);)
			excess += excess_of(inquiry, &point);
		add_to_key(inquiry, track->root, excess);
	}
	take_largest(inquiry, &root);
	return root;
}

static int64_t sum_members(const struct inquiry *inquiry)
{
	int64_t sum = 0;

	array_for_each(member, &inquiry->members)
		sum += member->excess;
	return sum;
}

/* With LABEL_COUNT, the id of the whole set. Gives 0 unless it has more than `least`. */
static uint32_t find_label(struct inquiry *inquiry, enum label label, double least)
{
	uint32_t found = 0;

	array_for_each(member, &inquiry->members) {
		for (struct track_point point = track_points(member->track); track_next(&point);) {
			int64_t excess = excess_of(inquiry, &point);

			if (excess)
				add_to_key(inquiry,
					   label == LABEL_COUNT ?
						   point.labels :
						   labels_number(profile_labels(inquiry->profile,
										point.labels),
								 label),
					   excess);
		}
	}
	return (double)take_largest(inquiry, &found) > least ? found : 0;
}

/* `offset` counts outwards from the anchor. Gives NULL past the stack's ends. */
static const uint32_t *frame_at(const struct inquiry *inquiry, const struct member *member,
				ptrdiff_t offset)
{
	size_t at = member->anchor + offset;

	return at < member->depth ? &inquiry->pool.items[member->frames + at] : NULL;
}

/* Adds frames to the path while they have `least`, and keeps the members that go through them. */
static void extend_path(struct inquiry *inquiry, struct finding *finding, ptrdiff_t offset,
			int step, double least)
{
	for (uint32_t name = 0; !inquiry->error; offset += step) {
		size_t count = 0;

		array_for_each(member, &inquiry->members)
			if (frame_at(inquiry, member, offset))
				add_to_key(inquiry,
					   name_of(inquiry, *frame_at(inquiry, member, offset)),
					   member->excess);
		if ((double)take_largest(inquiry, &name) <= MAX(least, 0))
			return;
		array_for_each(member, &inquiry->members)
			if (frame_at(inquiry, member, offset) &&
			    name_of(inquiry, *frame_at(inquiry, member, offset)) == name)
				inquiry->members.items[count++] = *member;
		inquiry->members.count = count;
		inquiry->error = array_push(&finding->path,
					    *frame_at(inquiry, &inquiry->members.items[0], offset));
	}
}

static void find_path(struct inquiry *inquiry, struct finding *finding, bool has_anchor)
{
	uint32_t *path;
	size_t inner;

	extend_path(inquiry, finding, has_anchor ? 0 : -1, -1,
		    (has_anchor ? CALLEE_SHARE : BROAD_SHARE) * (double)sum_members(inquiry));
	path = finding->path.items;
	inner = finding->path.count;
	for (size_t i = 0; i < inner / 2; i++) {
		uint32_t frame = path[i];

		path[i] = path[inner - 1 - i];
		path[inner - 1 - i] = frame;
	}
	finding->anchor = inner - (has_anchor && inner);
	if (has_anchor && inner)
		extend_path(inquiry, finding, 1, 1, CALLER_SHARE * (double)sum_members(inquiry));
}

static enum wait_kind find_kind(struct inquiry *inquiry)
{
	struct wait_judge judge = { .profile = inquiry->profile };
	uint32_t kind = WAIT_OTHER;

	array_for_each(member, &inquiry->members) {
		const struct labels *labels =
			profile_labels(judge.profile, member->track->last_labels);
		size_t depth;
		const uint32_t *frames = profile_stack(judge.profile, member->track->stack, &depth);

		add_to_key(inquiry, wait_kind_of(&judge, frames, depth, labels->of[LABEL_WAIT]),
			   member->excess);
	}
	take_largest(inquiry, &kind);
	wait_judge_free(&judge);
	return kind;
}

static void inquire(struct inquiry *inquiry, struct finding *finding)
{
	struct scope scope = inquiry->suspect->scope;
	double least;

	finding->root = scope.root == SUSPECT_ANY ? find_root(inquiry) : scope.root;
	array_for_each(track, &finding->tracks->all)
		if (track->root == finding->root && !inquiry->error)
			inquiry->error = add_member(inquiry, track, scope);
	least = THREAD_SHARE * (double)sum_members(inquiry);
	finding->labels = *profile_labels(inquiry->profile, find_label(inquiry, LABEL_COUNT, 0));
	finding->labels.of[LABEL_PID] = find_label(inquiry, LABEL_PID, least);
	finding->labels.of[LABEL_THREAD] = find_label(inquiry, LABEL_THREAD, least);
	find_path(inquiry, finding, scope.function != SUSPECT_ANY);
	finding->share = (double)sum_members(inquiry) / LOAD_ONE / fabs(finding->load);
	finding->share = MIN(MAX(finding->share, 0), 1);
	if (mode_specs[profile_info(inquiry->profile)->mode].is_time)
		finding->kind = find_kind(inquiry);
}

static double weight_of(const struct suspects *suspects, struct stretch stretch)
{
	return LOAD_ONE / SECOND /
	       (suspects->rules.seconds[stretch.end] - suspects->rules.seconds[stretch.first]);
}

int finding_make(struct finding *finding, struct suspects *suspects, const struct suspect *suspect,
		 double load)
{
	const struct cell *cells = suspects->tracks->cells.items;
	const struct change *change = &suspect->change;
	struct inquiry inquiry = {
		.suspects = suspects,
		.profile = suspects->tracks->profile,
		.suspect = suspect,
		.weights = { copysign(weight_of(suspects, change->period), load),
			     copysign(weight_of(suspects, change->usual), -load) },
	};

	*finding = (struct finding){
		.tracks = suspects->tracks,
		.start = cells[change->period.first].start,
		.seconds = suspects->rules.seconds[change->period.end] -
			   suspects->rules.seconds[change->period.first],
		.usual_start = cells[change->usual.first].start,
		.usual_end = cells[change->usual.end - 1].end,
		.is_open = change->period.end == suspects->rules.count,
		.load = load,
		.usual = stretch_mean(&suspects->rules, suspects->total, change->usual),
	};
	/* The clock may have stepped back meanwhile. */
	for (size_t i = change->period.first; i < change->period.end; i++) {
		finding->start = MIN(finding->start, cells[i].start);
		finding->end = MAX(finding->end, cells[i].end);
	}
	finding->is_tiny = change->is_doubtful ||
			   fabs(load) * (double)(change->period.end - change->period.first) <
				   2 * suspects->rules.least;
	inquire(&inquiry, finding);
	array_free(&inquiry.members);
	array_free(&inquiry.pool);
	array_free(&inquiry.sums);
	intern_free(&inquiry.keys);
	return inquiry.error;
}

double finding_overlap(uint64_t start, uint64_t end, uint64_t other_start, uint64_t other_end)
{
	uint64_t first = MAX(start, other_start), last = MIN(end, other_end);

	return first < last ? (double)(last - first) /
				      (double)(MAX(end, other_end) - MIN(start, other_start)) :
			      0;
}
