#include "format/stack_set.h"

#include <errno.h>
#include <string.h>

struct filling {
	struct stack_set *set;
	ARRAY(uint32_t) stack;
};

static int add_sample(struct filling *filling, const struct sample *sample, enum side side)
{
	struct stack_set *set = filling->set;
	size_t depth;
	const uint32_t *frames = profile_stack(set->names.profiles[side], sample->stack, &depth);
	uint32_t root = name_set_of_root(&set->names, side, sample), id;
	int err = 0;

	filling->stack.count = 0;
	if (root != NAME_NONE || set->marks_no_root)
		err = array_push(&filling->stack, root);
	while (!err && depth)
		err = array_push(&filling->stack,
				 name_set_of_frame(&set->names, side, frames[--depth]));
	if (err || set->names.text.error)
		return -ENOMEM;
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

int stack_set_fill(struct stack_set *set, const struct profile *before, const struct profile *after)
{
	struct filling filling = { .set = set };
	int err;

	set->names = (struct name_set){ .profiles = { after, before }, .spelling = set->spelling };
	err = name_set_open(&set->names);
	for (enum side side = 0; side < SIDE_COUNT && set->names.profiles[side]; side++) {
		size_t count;
		const struct sample *samples = profile_samples(set->names.profiles[side], &count);

		for (size_t i = 0; i < count && !err; i++)
			if (samples[i].value)
				err = add_sample(&filling, &samples[i], side);
	}
	array_free(&filling.stack);
	return err;
}

const char *stack_set_name(const struct stack_set *set, uint32_t id)
{
	return name_set_text(&set->names, id);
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
	name_set_free(&set->names);
	intern_free(&set->stacks);
	array_free(&set->entries);
}
