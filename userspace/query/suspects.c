#include "query/suspects.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "profile/program_frames.h"
#include "profile/wait_site.h"

/* A change is of interest from this share of the whole load on, but within these bounds. */
#define LEAST_SHARE 0.05
#define LEAST_CPUS 0.1
#define LEAST_THREADS 0.25
#define MOST_LEAST 0.5

/* Waits are measured, not sampled. This only gives their changes an order. */
#define WAIT_UNIT 0.01

/* A function of the root that is being searched. */
struct function {
	struct scope scope;
	uint64_t tracks_hash;
	float peak; /* at least its highest load */
	const struct track *counted; /* so that recursion counts once */
	bool is_wanted;
	ARRAY(struct stretch) points; /* of its tracks */
};

/* A value takes several if it is of hours of waiting. */
#define MAX_PARTS 4096

struct point {
	uint32_t cell, value;
};

struct search {
	struct suspects *suspects;
	size_t unfolded; /* the first cell from which on all stacks are whole */
	uint64_t *values, *least_values; /* by cell */
	double *sums;
	struct changes changes;
	ARRAY(struct function) functions;
	ARRAY(struct point)
	points; /* the root's tracks unpacked, as each function adds them again */
	size_t track_start; /* of the latest */
	uint32_t *places; /* in `functions`, from 1: by twice the name, plus 1 for the leaf */
};

const uint32_t *suspects_frames(struct suspects *suspects, const struct track *track, size_t *depth)
{
	const struct profile *profile = suspects->tracks->profile;
	struct wait_stack stack = { .profile = profile };
	size_t first = 0;

	stack.frames = profile_stack(profile, track->stack, &stack.depth);
	/* A wait counts at the program's own call: below that, all end in the scheduler. */
	if (mode_specs[profile_info(profile)->mode].is_time) {
		wait_stack_take_waker(&stack);
		first = wait_site_of_call(stack, true).own;
		first = first < stack.depth ? first : 0;
	}
	*depth = stack.depth - first;
	if (suspects->shows_all_frames)
		return stack.frames + first;
	if (array_reserve(&suspects->frames, *depth + 1))
		return NULL;
	memcpy(suspects->frames.items, stack.frames + first, *depth * sizeof(uint32_t));
	*depth = program_frames_select(profile, suspects->frames.items, *depth);
	return suspects->frames.items;
}

static void add_track(struct search *search, const struct track *track)
{
	for (struct track_point point = track_points(track); track_next(&point);)
		search->values[point.cell] += point.value;
}

/* Takes the values of the tracks that were added. */
static void take_sums(struct search *search, double *sums)
{
	const struct tracks *tracks = search->suspects->tracks;

	for (size_t i = 0; i < tracks->cells.count; i++)
		sums[i + 1] = sums[i] + (double)search->values[i] *
						(double)tracks->cells.items[i].value_time *
						(1.0 / SECOND);
	memset(search->values, 0, tracks->cells.count * sizeof(*search->values));
}

/* The same, if they reach the least load in any cell. Most do not, and are only forgotten. */
static bool take_large_sums(struct search *search)
{
	size_t count = search->suspects->rules.count;

	for (size_t i = 0; i < count; i++) {
		if (search->values[i] >= search->least_values[i]) {
			take_sums(search, search->sums);
			return true;
		}
	}
	memset(search->values, 0, count * sizeof(*search->values));
	return false;
}

static int find_changes(struct search *search, struct scope scope, const double *sums)
{
	struct suspects *suspects = search->suspects;
	struct change_rules rules = suspects->rules;
	struct stretch *asked = &rules.asked;
	/* Where stacks stop being folded, their functions would seem to be new. */
	size_t first = scope.function == SUSPECT_ANY ? 0 : search->unfolded;
	int err;

	rules.count -= first;
	rules.seconds += first;
	rules.clock += first;
	*asked = (struct stretch){ asked->first - MIN(asked->first, first), asked->end - first };
	err = changes_find(&search->changes, &rules, sums + first);
	array_for_each(change, &search->changes.all) {
		if (err || change->period.first >= asked->end || change->period.end <= asked->first)
			continue;
		change->period = (struct stretch){ change->period.first + first,
						   change->period.end + first };
		change->usual =
			(struct stretch){ change->usual.first + first, change->usual.end + first };
		err = array_push(&suspects->all, (struct suspect){ scope, *change });
	}
	return err;
}

static int unpack_track(struct search *search, const struct track *track)
{
	int err = 0;

	search->track_start = search->points.count;
	for (struct track_point point = track_points(track); !err && track_next(&point);)
		for (int parts = 0; !err && point.value && parts < MAX_PARTS; parts++) {
			struct point part = { point.cell, MIN(point.value, UINT32_MAX) };

			err = array_push(&search->points, part);
			point.value -= part.value;
		}
	return err;
}

/* Tracks with the same callers tend to follow each other. */
static int list_points(struct function *function, const struct search *search)
{
	size_t count = function->points.count;

	if (!count || function->points.items[count - 1].end != search->track_start)
		return array_push(&function->points,
				  (struct stretch){ search->track_start, search->points.count });
	function->points.items[count - 1].end = search->points.count;
	return 0;
}

static int count_function(struct search *search, const struct track *track, uint32_t frame,
			  bool is_self, bool lists)
{
	uint32_t name = profile_frame(search->suspects->tracks->profile, frame)->name;
	uint32_t *place = &search->places[2 * name + is_self];
	struct function *function;

	if (!*place) {
		if (array_push(&search->functions,
			       (struct function){ .scope = { track->root, name, is_self } }))
			return -ENOMEM;
		*place = search->functions.count;
	}
	function = &search->functions.items[*place - 1];
	if (function->counted == track)
		return 0;
	function->counted = track;
	if (lists)
		return function->is_wanted ? list_points(function, search) : 0;
	function->tracks_hash = hash_mix(function->tracks_hash, (uintptr_t)track);
	function->peak += track->peak;
	return 0;
}

/* From the root on, so that of the functions with the same tracks the outermost comes first. */
static int count_functions(struct search *search, const struct track *track,
			   const struct track *end, bool lists)
{
	int err = 0;

	for (; !err && track < end; track++) {
		size_t depth;
		const uint32_t *frames = suspects_frames(search->suspects, track, &depth);

		if (!frames || (lists && unpack_track(search, track)))
			return -ENOMEM;
		for (size_t i = depth; !err && i--;)
			err = count_function(search, track, frames[i], false, lists);
		if (!err && depth)
			err = count_function(search, track, frames[0], true, lists);
	}
	return err;
}

/* Leaves out those that never reach the least load, and those with the same tracks as another. */
static int choose_functions(struct search *search, const struct track *track,
			    const struct track *end)
{
	struct table seen = { 0 };
	uint64_t root_hash = 0;
	int err;

	for (; track < end; track++)
		root_hash = hash_mix(root_hash, (uintptr_t)track);
	err = table_put(&seen, root_hash, search);
	array_for_each(function, &search->functions) {
		function->counted = NULL;
		function->is_wanted = function->peak >= search->suspects->rules.least &&
				      !table_get(&seen, function->tracks_hash);
		if (function->is_wanted)
			err = err ?: table_put(&seen, function->tracks_hash, search);
	}
	table_free(&seen);
	return err;
}

static int search_functions(struct search *search, const struct track *first,
			    const struct track *end)
{
	int err = count_functions(search, first, end, false)   ?:
			  choose_functions(search, first, end) ?:
			  count_functions(search, first, end, true);

	array_for_each(function, &search->functions) {
		array_for_each(stretch, &function->points)
			for (size_t i = stretch->first; i < stretch->end; i++)
				search->values[search->points.items[i].cell] +=
					search->points.items[i].value;
		if (!err && function->points.count && take_large_sums(search))
			err = find_changes(search, function->scope, search->sums);
		search->places[2 * function->scope.function + function->scope.is_self] = 0;
		array_free(&function->points);
	}
	search->functions.count = search->points.count = 0;
	return err;
}

static int search_root(struct search *search, const struct track *first, const struct track *end)
{
	const struct suspects *suspects = search->suspects;
	double peak = 0;
	int err;

	for (const struct track *track = first; track < end; track++)
		peak += track->peak;
	if (peak < suspects->rules.least)
		return 0;
	for (const struct track *track = first; track < end; track++)
		add_track(search, track);
	if (!take_large_sums(search))
		return 0;
	err = find_changes(search, (struct scope){ first->root, SUSPECT_ANY, false }, search->sums);
	if (err || search->unfolded >= suspects->rules.asked.end)
		return err;
	return search_functions(search, first, end);
}

static void set_rules(struct suspects *suspects, uint64_t since, uint64_t until)
{
	const struct tracks *tracks = suspects->tracks;
	struct change_rules *rules = &suspects->rules;
	bool is_time = mode_specs[profile_info(tracks->profile)->mode].is_time;
	double usual;

	*rules = (struct change_rules){ tracks->cells.count, suspects->seconds, suspects->clock,
					.unit = is_time ? WAIT_UNIT : 0 };
	for (size_t i = 0; i < rules->count; i++) {
		const struct cell *cell = &tracks->cells.items[i];
		uint64_t middle = cell->start + (cell->end - cell->start) / 2;

		suspects->seconds[i + 1] = suspects->seconds[i] + (double)cell->recorded / SECOND;
		suspects->clock[i] = (double)cell->start / SECOND;
		rules->unit = MAX(rules->unit, (double)cell->value_time / SECOND);
		/* A coarse cell may be longer than the range. */
		if ((middle >= since && middle < until) ||
		    (cell->start <= since && cell->end >= until))
			rules->asked = (struct stretch){ rules->asked.end ? rules->asked.first : i,
							 i + 1 };
	}
	usual = stretch_mean(rules, suspects->total, (struct stretch){ 0, rules->count });
	rules->least =
		MIN(MAX(LEAST_SHARE * usual, is_time ? LEAST_THREADS : LEAST_CPUS), MOST_LEAST);
}

static int compare_tracks(const void *a, const void *b)
{
	const struct track *left = a, *right = b;

	return COMPARE(left->root, right->root) ?: COMPARE(left->stack, right->stack);
}

static int search_all(struct search *search, uint64_t since, uint64_t until)
{
	struct suspects *suspects = search->suspects;
	struct track *all = suspects->tracks->all.items;
	size_t count = suspects->tracks->all.count;
	int err;

	array_sort(&suspects->tracks->all, compare_tracks);
	for (size_t i = 0; i < count; i++)
		add_track(search, &all[i]);
	take_sums(search, suspects->total);
	set_rules(suspects, since, until);
	if (!suspects->rules.asked.end || suspects->rules.unit == 0)
		return 0;
	for (size_t i = 0; i < suspects->rules.count; i++) {
		const struct cell *cell = &suspects->tracks->cells.items[i];

		search->unfolded =
			cell->start < suspects->tracks->notes.folded_end ? i + 1 : search->unfolded;
		search->least_values[i] =
			(uint64_t)(suspects->rules.least * (double)cell->recorded) /
			(cell->value_time ?: 1);
	}
	err = find_changes(search, (struct scope){ SUSPECT_ANY, SUSPECT_ANY, false },
			   suspects->total);
	for (size_t first = 0, end = 0; !err && first < count; first = end) {
		while (end < count && all[end].root == all[first].root)
			end++;
		err = search_root(search, &all[first], &all[end]);
	}
	return err;
}

int suspects_find(struct suspects *suspects, uint64_t since, uint64_t until)
{
	size_t count = suspects->tracks->cells.count + 1;
	struct search search = {
		.suspects = suspects,
		.values = calloc(count, sizeof(*search.values)),
		.least_values = calloc(count, sizeof(*search.values)),
		.sums = calloc(count, sizeof(*search.sums)),
		.places = calloc(profile_string_count(suspects->tracks->profile),
				 2 * sizeof(uint32_t)),
	};
	int err = -ENOMEM;

	suspects->shows_all_frames |= !program_frames_exist(suspects->tracks->profile);
	suspects->total = calloc(count, sizeof(double));
	suspects->seconds = calloc(count, sizeof(double));
	suspects->clock = calloc(count, sizeof(double));
	if (search.values && search.least_values && search.sums && search.places &&
	    suspects->total && suspects->seconds && suspects->clock)
		err = count > 1 ? search_all(&search, since, until) : 0;
	free(search.values);
	free(search.least_values);
	free(search.sums);
	free(search.places);
	array_free(&search.changes.all);
	array_free(&search.functions);
	array_free(&search.points);
	return err;
}

void suspects_free(struct suspects *suspects)
{
	free(suspects->total);
	free(suspects->seconds);
	free(suspects->clock);
	array_free(&suspects->all);
	array_free(&suspects->frames);
}
