#include "format/page/stack_list.h"

#include <errno.h>
#include <string.h>

#include "format/command.h"
#include "format/json.h"
#include "format/page/packing.h"
#include "profile/program_frames.h"
#include "profile/timed_samples.h"

/* What tells two stacks apart. A frame is twice its name, plus 1 if --frames program hides it. */
enum key_field {
	KEY_PROCESS,
	KEY_WAIT,
	KEY_SITE, /* how many frames lie inside the one that waits */
	KEY_FRAMES, /* from the root frame on, which may be NO_ROOT */
};

#define NO_ROOT UINT32_MAX

struct listed_stack {
	const uint32_t *key;
	uint32_t size, id;
	uint64_t values[SIDE_COUNT];
};

struct filling {
	struct stack_list *list;
	enum side side;
	struct wait_judge judge;
	bool has_program;
	ARRAY(uint32_t) key, program;
};

/* The call that the table of that mode blames. */
static size_t find_site(struct wait_stack stack, enum wait_kind kind)
{
	size_t waker = wait_stack_take_waker(&stack).depth, first = wait_stack_first_user(stack);
	size_t site = stack.depth;

	if (!mode_specs[profile_info(stack.profile)->mode].locks_only)
		site = wait_site_of_call(stack, kind != WAIT_RUN_QUEUE && kind != WAIT_PAGE_FAULT)
			       .own;
	else if (stack.depth)
		site = wait_site_of_lock(
			       stack, lock_kind_of_frame(stack.profile, wait_stack_frame(stack, 0)))
			       .frame;
	return waker + (site < stack.depth ? site : first);
}

static int make_key(struct filling *filling, const struct sample *sample)
{
	struct name_set *names = &filling->list->names;
	struct wait_stack stack = { .profile = filling->judge.profile };
	struct load_source source = load_source_of(&filling->judge, sample);
	uint32_t root = name_set_of_root(names, filling->side, sample), *key, *program;
	size_t shown, next = 0;

	stack.frames = profile_stack(stack.profile, sample->stack, &stack.depth);
	filling->key.count = KEY_FRAMES + 1 + stack.depth;
	if (array_reserve(&filling->key, filling->key.count) ||
	    array_reserve(&filling->program, stack.depth + 1))
		return -ENOMEM;
	key = filling->key.items;
	program = filling->program.items;
	for (size_t i = 0; i < stack.depth; i++)
		program[i] = stack.frames[i];
	shown = filling->has_program ? program_frames_select(stack.profile, program, stack.depth) :
				       stack.depth;
	for (size_t i = 0; i < stack.depth; i++) {
		bool is_shown = next < shown && program[next] == stack.frames[i];

		next += is_shown;
		key[KEY_FRAMES + stack.depth - i] =
			2 * name_set_of_frame(names, filling->side, stack.frames[i]) + !is_shown;
	}
	key[KEY_FRAMES] = root == NAME_NONE ? NO_ROOT : 2 * root;
	key[KEY_WAIT] = source.kind;
	key[KEY_SITE] = mode_specs[profile_info(stack.profile)->mode].is_time ?
				find_site(stack, source.kind) :
				0;
	if (intern_add(&filling->list->processes, source.process, strlen(source.process),
		       &key[KEY_PROCESS]) < 0)
		return -ENOMEM;
	return names->text.error;
}

static int add_side(struct stack_list *list, enum side side, const struct sample *samples)
{
	const struct profile *profile = list->names.profiles[side];
	struct filling filling = { list, side, .judge.profile = profile,
				   .has_program = program_frames_exist(profile) };
	size_t count;
	const struct sample *own = profile_samples(profile, &count);
	int err = 0;

	samples = samples ?: own;
	for (size_t i = 0; !err && i < count; i++) {
		uint32_t id = 0;

		if (!samples[i].value)
			continue;
		err = make_key(&filling, &samples[i]) ?:
							intern_add(&list->keys, filling.key.items,
								   filling.key.count * sizeof(uint32_t), &id);
		if (err > 0)
			err = array_push(&list->stacks,
					 (struct listed_stack){ .key = intern_data(&list->keys, id),
								.size = filling.key.count,
								.id = id });
		if (!err)
			list->stacks.items[id].values[side] += samples[i].value;
		if (side == SIDE_AFTER)
			list->places[i] = id;
	}
	wait_judge_free(&filling.judge);
	array_free(&filling.key);
	array_free(&filling.program);
	return err;
}

static int compare_texts(const void *a, const void *b, void *texts)
{
	return strcmp(intern_data(texts, *(const uint32_t *)a),
		      intern_data(texts, *(const uint32_t *)b));
}

/* Gives the place of each id in the alphabet, and after those the id at each place. */
static uint32_t *sort_texts(struct intern *texts)
{
	uint32_t count = intern_count(texts),
		 *places = calloc(2 * (size_t)count + 1, sizeof(count));

	if (!places)
		return NULL;
	for (uint32_t id = 0; id < count; id++)
		places[count + id] = id;
	qsort_r(places + count, count, sizeof(count), compare_texts, texts);
	for (uint32_t place = 0; place < count; place++)
		places[places[count + place]] = place;
	return places;
}

struct order {
	const uint32_t *names, *processes;
};

/* As the page gets it: 0 for no root frame, and else 2 more than with the place of its name. */
static uint32_t placed_frame(const struct order *order, uint32_t frame)
{
	return frame == NO_ROOT ? 0 : 2 * (order->names[frame / 2] + 1) + frame % 2;
}

static size_t count_shared(const struct listed_stack *a, const struct listed_stack *b)
{
	size_t at = KEY_FRAMES;

	while (at < a->size && at < b->size && a->key[at] == b->key[at])
		at++;
	return at - KEY_FRAMES;
}

static int compare_stacks(const void *left, const void *right, void *context)
{
	const struct listed_stack *a = left, *b = right;
	const struct order *order = context;
	size_t at = KEY_FRAMES + count_shared(a, b);

	if (at < a->size && at < b->size)
		return COMPARE(placed_frame(order, a->key[at]), placed_frame(order, b->key[at]));
	return COMPARE(a->size, b->size) ?:
		       COMPARE(order->processes[a->key[KEY_PROCESS]], order->processes[b->key[KEY_PROCESS]]) ?:
		       COMPARE(a->key[KEY_WAIT], b->key[KEY_WAIT]) ?:
		       COMPARE(a->key[KEY_SITE], b->key[KEY_SITE]);
}

/*
 * The number of stacks. Then for each: how many frames it shares with the one before, how many
 * follow, those, its process, in a wait its kind and site, its value, and in a diff that before.
 */
static void write_stacks(struct stack_list *list, const struct order *order, struct buffer *out)
{
	bool waits = mode_specs[profile_info(list->names.profiles[SIDE_AFTER])->mode].is_time;

	buffer_append_string(out, ",\n\"stacks\":\"");
	pack_number(out, list->stacks.count);
	array_for_each(stack, &list->stacks) {
		size_t shared = stack > list->stacks.items ? count_shared(stack - 1, stack) : 0;

		list->frame_count += stack->size - KEY_FRAMES - shared;
		pack_number(out, shared);
		pack_number(out, stack->size - KEY_FRAMES - shared);
		for (size_t at = KEY_FRAMES + shared; at < stack->size; at++)
			pack_number(out, placed_frame(order, stack->key[at]));
		pack_number(out, order->processes[stack->key[KEY_PROCESS]]);
		for (enum key_field field = KEY_WAIT; waits && field <= KEY_SITE; field++)
			pack_number(out, stack->key[field]);
		for (enum side side = 0; side < SIDE_COUNT && list->names.profiles[side]; side++)
			pack_number(out, stack->values[side]);
	}
	buffer_append_byte(out, '"');
	json_integer(out, "frameCount", list->frame_count);
}

static void write_names(const struct name_set *names, const uint32_t *ids, struct buffer *out)
{
	static const char letters[] = {
		[FRAME_NATIVE] = 'n', [FRAME_KERNEL] = 'k', [FRAME_JIT] = 'j', [FRAME_MARKER] = 'm',
		[FRAME_PYTHON] = 'p', [FRAME_JAVA] = 'v',   [FRAME_JS] = 's',
	};

	buffer_append_string(out, ",\n\"kinds\":\"");
	for (size_t i = 0; i < names->kinds.count; i++) {
		uint8_t kind = names->kinds.items[ids[i]];

		buffer_append_byte(out, kind < sizeof(letters) ? letters[kind] : 'n');
	}
	buffer_append_string(out, "\",\n\"names\":[");
	for (size_t i = 0; i < names->kinds.count; i++) {
		buffer_append_string(out, i ? ",\n" : "");
		json_string(out, NULL, name_set_text(names, ids[i]));
	}
	json_close(out, ']');
}

/* Of several paths of an interpreted function it takes AFTER's, and the first in the alphabet. */
static int write_paths(const struct name_set *names, const uint32_t *ids, struct buffer *out)
{
	const char *(*paths)[SIDE_COUNT] = calloc(names->kinds.count + 1, sizeof(*paths));

	if (!paths)
		return -ENOMEM;
	for (enum side side = 0; side < SIDE_COUNT && names->profiles[side]; side++) {
		for (uint32_t id = 0; id < profile_frame_count(names->profiles[side]); id++) {
			const struct frame *frame = profile_frame(names->profiles[side], id);
			const char *path = profile_string(names->profiles[side], frame->source);
			uint32_t name = names->of_frames[side][id];

			if (name-- && frame_is_interpreted(frame) && *path &&
			    (!paths[name][side] || strcmp(path, paths[name][side]) < 0))
				paths[name][side] = path;
		}
	}
	json_open(out, "paths", '[');
	for (size_t i = 0; i < names->kinds.count; i++) {
		const char *path = paths[ids[i]][SIDE_AFTER] ?: paths[ids[i]][SIDE_BEFORE];

		if (path) {
			json_open(out, NULL, '[');
			json_integer(out, NULL, i);
			json_string(out, NULL, path);
			json_close(out, ']');
		}
	}
	json_close(out, ']');
	free((void *)paths);
	return 0;
}

static void write_processes(const struct stack_list *list, struct buffer *out)
{
	uint32_t count = intern_count(&list->processes);

	json_open(out, "processes", '[');
	for (uint32_t place = 0; place < count; place++) {
		const char *name =
			intern_data(&list->processes, list->process_places[count + place]);
		struct buffer option = { 0 };

		if (*name)
			command_append_option(&option, label_option(LABEL_PROCESS), name);
		json_open(out, NULL, '{');
		json_string(out, "name", *name ? name : SPELLING_NONE);
		json_take_string(out, "option", &option);
		json_close(out, '}');
	}
	json_close(out, ']');
}

static int place_samples(struct stack_list *list, size_t count)
{
	uint32_t *by_id = calloc(list->stacks.count + 1, sizeof(*by_id));

	if (!by_id)
		return -ENOMEM;
	for (size_t i = 0; i < list->stacks.count; i++)
		by_id[list->stacks.items[i].id] = i;
	for (size_t i = 0; i < count; i++)
		list->places[i] = by_id[list->places[i]];
	free(by_id);
	return 0;
}

int stack_list_write(struct stack_list *list, const struct sample *samples, struct buffer *out)
{
	uint32_t *names = NULL;
	size_t count;
	int err;

	profile_samples(list->names.profiles[SIDE_AFTER], &count);
	list->places = calloc(count + 1, sizeof(*list->places));
	err = list->places ? name_set_open(&list->names) : -ENOMEM;
	for (enum side side = 0; side < SIDE_COUNT && list->names.profiles[side]; side++)
		err = err ?: add_side(list, side, side == SIDE_AFTER ? samples : NULL);
	if (!err) {
		names = sort_texts(&list->names.texts);
		list->process_places = sort_texts(&list->processes);
	}
	if (names && list->process_places) {
		struct order order = { names, list->process_places };

		if (list->stacks.count)
			qsort_r(list->stacks.items, list->stacks.count, sizeof(struct listed_stack),
				compare_stacks, &order);
		write_names(&list->names, names + list->names.kinds.count, out);
		write_processes(list, out);
		write_stacks(list, &order, out);
		err = write_paths(&list->names, names + list->names.kinds.count, out) ?:
			      place_samples(list, count);
	} else {
		err = -ENOMEM;
	}
	free(names);
	intern_free(&list->keys);
	return err ?: out->error;
}

void stack_list_free(struct stack_list *list)
{
	name_set_free(&list->names);
	intern_free(&list->processes);
	free(list->places);
	free(list->process_places);
	array_free(&list->stacks);
}
