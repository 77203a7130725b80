/*
 * The samples are counted root by root. A name then has only one row at a time, which an array
 * finds, so that a frame costs no hashing and no stack is copied.
 */
#include "format/function_rows.h"

#include <errno.h>

/* What each frame touches. It is small, so that those of all names stay in the CPU's cache. */
struct tally {
	uint64_t total; /* that is not in its row yet */
	uint32_t
		counted; /* the last sample that it had, so that recursion adds to the total once */
	uint32_t place; /* of its latest row, plus one */
};

struct counting {
	struct function_rows *rows;
	const struct sample *samples[SIDE_COUNT];
	size_t counts[SIDE_COUNT];
	bool has_wakers[SIDE_COUNT];

	/* The samples of both sides are numbered from 1. Those of one root form a list. */
	ARRAY(uint32_t) firsts; /* by the root's name plus one, so that NAME_NONE is 0 */
	uint32_t *nexts;

	struct tally *tallies; /* by name */
	ARRAY(uint32_t) pending; /* the names whose tally has a total */
	uint32_t group;
	size_t first_row; /* of that group */
	const struct function_row *bar; /* the last that is wanted so far, or NULL */
	struct function_row last_wanted;
};

static const struct sample *sample_at(const struct counting *counting, size_t number,
				      enum side *side)
{
	size_t after = counting->counts[SIDE_AFTER];

	*side = number > after ? SIDE_BEFORE : SIDE_AFTER;
	return &counting->samples[*side][number - 1 - (number > after ? after : 0)];
}

static int list_by_root(struct counting *counting, size_t count)
{
	for (size_t number = count; number; number--) {
		enum side side;
		const struct sample *sample = sample_at(counting, number, &side);
		uint32_t list;

		if (!sample->value)
			continue;
		list = name_set_of_root(&counting->rows->names, side, sample) + 1;
		while (counting->firsts.count <= list)
			if (array_push(&counting->firsts, 0))
				return -ENOMEM;
		counting->nexts[number] = counting->firsts.items[list];
		counting->firsts.items[list] = number;
	}
	return counting->rows->names.text.error;
}

/* NULL if memory ran out. */
static struct function_row *row_of(struct counting *counting, uint32_t name)
{
	struct function_rows *rows = counting->rows;
	uint32_t place = counting->tallies[name].place;

	if (place <= counting->first_row || place > rows->all.count ||
	    rows->all.items[place - 1].name != name) {
		if (array_push(&rows->all,
			       (struct function_row){ .name = name, .group = counting->group }))
			return NULL;
		place = counting->tallies[name].place = rows->all.count;
	}
	return &rows->all.items[place - 1];
}

/* The time is not spent in a waker's frames, so it is the self time of [woken by]. */
static size_t find_leaf(const struct profile *profile, const uint32_t *frames, size_t depth)
{
	while (--depth && !frame_is_woken_by(profile, profile_frame(profile, frames[depth])))
		;
	return depth;
}

static int count_sample(struct counting *counting, uint32_t number, struct function_row *root)
{
	struct name_set *names = &counting->rows->names;
	enum side side;
	const struct sample sample = *sample_at(counting, number, &side);
	size_t depth, leaf = 0;
	const uint32_t *frames = profile_stack(names->profiles[side], sample.stack, &depth);
	struct function_row *row;

	root->total[side] += sample.value;
	if (depth && counting->has_wakers[side])
		leaf = find_leaf(names->profiles[side], frames, depth);
	for (size_t i = 0; i < depth; i++) {
		uint32_t name = name_set_of_frame(names, side, frames[i]);
		struct tally *tally;

		if (name == NAME_NONE)
			return -ENOMEM;
		tally = &counting->tallies[name];
		if (!tally->total && array_push(&counting->pending, name))
			return -ENOMEM;
		if (tally->counted != number)
			tally->total += sample.value;
		tally->counted = number;
	}
	row = depth ? row_of(counting, name_set_of_frame(names, side, frames[leaf])) : root;
	if (!row)
		return -ENOMEM;
	row->self[side] += sample.value;
	return 0;
}

static int move_totals(struct counting *counting, enum side side)
{
	array_for_each(name, &counting->pending) {
		struct function_row *row = row_of(counting, *name);

		if (!row)
			return -ENOMEM;
		row->total[side] += counting->tallies[*name].total;
		counting->tallies[*name].total = 0;
	}
	counting->pending.count = 0;
	return 0;
}

static int count_root(struct counting *counting, uint32_t name, uint32_t first)
{
	struct function_row root = { .name = name, .is_root = true };
	uint32_t number = first;

	root.group = group_label(counting->rows->names.spelling.by) ? name : NAME_NONE;
	counting->group = root.group;
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		for (; number && (side == SIDE_BEFORE || number <= counting->counts[SIDE_AFTER]);
		     number = counting->nexts[number])
			if (count_sample(counting, number, &root))
				return -ENOMEM;
		if (move_totals(counting, side))
			return -ENOMEM;
	}
	return first && name != NAME_NONE ? array_push(&counting->rows->all, root) : 0;
}

/* A week by pid has a hundred million rows. With --by, those of a root are final once it is
 * counted. */
static void drop_unwanted(struct counting *counting)
{
	struct function_rows *rows = counting->rows;
	size_t count = counting->first_row;

	for (size_t i = count; i < rows->all.count; i++)
		if (!counting->bar ||
		    rows->compare(&rows->all.items[i], counting->bar, rows->context) < 0)
			rows->all.items[count++] = rows->all.items[i];
	if (count / 2 > rows->wanted) {
		qsort_r(rows->all.items, count, sizeof(*rows->all.items), rows->compare,
			rows->context);
		count = rows->wanted;
		counting->last_wanted = rows->all.items[count - 1];
		counting->bar = &counting->last_wanted;
	}
	rows->dropped += rows->all.count - count;
	rows->all.count = count;
}

int function_rows_count(struct function_rows *rows)
{
	struct counting counting = { .rows = rows };
	size_t count = 0, most_names = 1;
	int err = name_set_open(&rows->names);

	for (enum side side = 0; side < SIDE_COUNT && rows->names.profiles[side]; side++) {
		const struct profile *profile = rows->names.profiles[side];

		counting.samples[side] = profile_samples(profile, &counting.counts[side]);
		counting.has_wakers[side] = profile_has_wakers(profile);
		count += counting.counts[side];
		most_names += profile_frame_count(profile);
	}
	counting.nexts = calloc(count + 1, sizeof(uint32_t));
	err = err ?: counting.nexts ? list_by_root(&counting, count) : -ENOMEM;
	counting.tallies = calloc(most_names + counting.firsts.count, sizeof(struct tally));
	if (!counting.tallies)
		err = -ENOMEM;
	for (uint32_t list = 0; list < counting.firsts.count && !err; list++) {
		err = count_root(&counting, list - 1, counting.firsts.items[list]);
		if (!group_label(rows->names.spelling.by))
			continue;
		if (rows->wanted)
			drop_unwanted(&counting);
		counting.first_row = rows->all.count;
	}
	array_free(&counting.firsts);
	free(counting.nexts);
	free(counting.tallies);
	array_free(&counting.pending);
	return err;
}

void function_rows_free(struct function_rows *rows)
{
	name_set_free(&rows->names);
	array_free(&rows->all);
}
