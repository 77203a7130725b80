#include "format/name_set.h"

#include <errno.h>

int name_set_open(struct name_set *set)
{
	for (enum side side = 0; side < SIDE_COUNT && set->profiles[side]; side++) {
		set->of_frames[side] = calloc((size_t)profile_frame_count(set->profiles[side]) + 1,
					      sizeof(uint32_t));
		if (!set->of_frames[side])
			return -ENOMEM;
	}
	return 0;
}

/* Takes the name that was spelled into set->text. */
static uint32_t take_name(struct name_set *set, enum frame_kind kind)
{
	uint32_t name = 0;
	int added =
		set->text.error ?: intern_add(&set->texts, set->text.data, set->text.size, &name);

	buffer_resize(&set->text, 0);
	if (added < 0 || (added && array_push(&set->kinds, kind))) {
		set->text.error = -ENOMEM;
		return NAME_NONE;
	}
	if (set->kinds.items[name] != kind)
		set->kinds.items[name] = FRAME_NATIVE;
	return name;
}

uint32_t name_set_add_frame(struct name_set *set, enum side side, uint32_t id)
{
	struct frame frame = *profile_frame(set->profiles[side], id);
	uint32_t name;

	if (set->merges_lines)
		frame = (struct frame){ .name = frame.name, .kind = frame.kind };
	spelling_append_frame(&set->text, set->profiles[side], &frame, &set->spelling);
	name = take_name(set, frame.kind);
	set->of_frames[side][id] = name + 1;
	return name;
}

uint32_t name_set_of_root(struct name_set *set, enum side side, const struct sample *sample)
{
	spelling_append_root(&set->text, set->profiles[side], sample, &set->spelling);
	return set->text.size ? take_name(set, FRAME_NATIVE) : NAME_NONE;
}

const char *name_set_text(const struct name_set *set, uint32_t name)
{
	return name == NAME_NONE ? "" : intern_data(&set->texts, name);
}

void name_set_free(struct name_set *set)
{
	intern_free(&set->texts);
	array_free(&set->kinds);
	for (enum side side = 0; side < SIDE_COUNT; side++)
		free(set->of_frames[side]);
	buffer_free(&set->text);
}
