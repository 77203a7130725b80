#include "format/stack_set.h"

#include <errno.h>
#include <string.h>

struct filling {
	struct stack_set *set;
	const struct profile *profile;
	uint32_t *frame_names; /* by frame: the name's id plus one, or 0 */
	struct buffer text;
	ARRAY(uint32_t) stack;
};

/* Takes the name that was spelled into filling->text. */
static int add_name(struct filling *filling, enum frame_kind kind, uint32_t *id)
{
	struct stack_set *set = filling->set;
	int added;

	if (filling->text.error)
		return filling->text.error;
	added = intern_add(&set->names, filling->text.data, filling->text.size, id);
	buffer_resize(&filling->text, 0);
	if (added)
		return added < 0 ? added : array_push(&set->kinds, kind);
	if (set->kinds.items[*id] != kind)
		set->kinds.items[*id] = FRAME_NATIVE;
	return 0;
}

static int push_root(struct filling *filling, const struct sample *sample)
{
	uint32_t name = STACK_SET_NO_ROOT;
	int err = 0;

	spelling_append_root(&filling->text, filling->profile, sample, &filling->set->spelling);
	if (filling->text.size || filling->text.error)
		err = add_name(filling, FRAME_NATIVE, &name);
	else if (!filling->set->marks_no_root)
		return 0;
	return err ? err : array_push(&filling->stack, name);
}

static int push_frame(struct filling *filling, uint32_t id)
{
	if (!filling->frame_names[id]) {
		const struct frame *frame = profile_frame(filling->profile, id);
		uint32_t name = 0;
		int err;

		spelling_append_frame(&filling->text, filling->profile, frame,
				      &filling->set->spelling);
		err = add_name(filling, frame->kind, &name);
		if (err)
			return err;
		filling->frame_names[id] = name + 1;
	}
	return array_push(&filling->stack, filling->frame_names[id] - 1);
}

static int add_sample(struct filling *filling, const struct sample *sample, enum side side)
{
	struct stack_set *set = filling->set;
	size_t depth;
	const uint32_t *frames = profile_stack(filling->profile, sample->stack, &depth);
	uint32_t id;
	int err;

	filling->stack.count = 0;
	err = push_root(filling, sample);
	while (!err && depth)
		err = push_frame(filling, frames[--depth]);
	if (err)
		return err;
	depth = filling->stack.count;
	err = intern_add(&set->stacks, filling->stack.items, depth * sizeof(uint32_t), &id);
	if (err > 0)
		err = array_push(&set->entries,
				 (struct stack_entry){ .names = intern_data(&set->stacks, id),
						       .depth = depth });
	if (err)
		return err;
	set->entries.items[id].values[side] += sample->value;
	set->totals[side] += sample->value;
	return 0;
}

static int add_profile(struct stack_set *set, const struct profile *profile, enum side side)
{
	struct filling filling = { .set = set, .profile = profile };
	size_t count;
	const struct sample *samples = profile_samples(profile, &count);
	int err = 0;

	filling.frame_names = calloc((size_t)profile_frame_count(profile) + 1, sizeof(uint32_t));
	if (!filling.frame_names)
		return -ENOMEM;
	for (size_t i = 0; i < count && !err; i++)
		if (samples[i].value)
			err = add_sample(&filling, &samples[i], side);
	free(filling.frame_names);
	buffer_free(&filling.text);
	array_free(&filling.stack);
	return err;
}

int stack_set_fill(struct stack_set *set, const struct profile *before, const struct profile *after)
{
	int err = add_profile(set, after, SIDE_AFTER);

	return err || !before ? err : add_profile(set, before, SIDE_BEFORE);
}

const char *stack_set_name(const struct stack_set *set, uint32_t id)
{
	return id == STACK_SET_NO_ROOT ? "" : intern_data(&set->names, id);
}

static int compare_names(const void *left, const void *right, void *set)
{
	const struct stack_entry *a = left, *b = right;

	for (size_t i = 0; i < a->depth && i < b->depth; i++)
		if (a->names[i] != b->names[i])
			return strcmp(stack_set_name(set, a->names[i]),
				      stack_set_name(set, b->names[i]));
	return COMPARE(a->depth, b->depth);
}

static int compare_values(const void *left, const void *right, void *set)
{
	const struct stack_entry *a = left, *b = right;
	int order = COMPARE(a->values[SIDE_AFTER], b->values[SIDE_AFTER]);

	return order ? order : compare_names(a, b, set);
}

static void sort(struct stack_set *set, int (*compare)(const void *, const void *, void *))
{
	if (set->entries.count)
		qsort_r(set->entries.items, set->entries.count, sizeof(struct stack_entry), compare,
			set);
}

void stack_set_sort_by_name(struct stack_set *set)
{
	sort(set, compare_names);
}

void stack_set_sort_by_value(struct stack_set *set)
{
	sort(set, compare_values);
}

void stack_set_free(struct stack_set *set)
{
	intern_free(&set->names);
	intern_free(&set->stacks);
	array_free(&set->kinds);
	array_free(&set->entries);
}
