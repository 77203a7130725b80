#include "profile/profile.h"

#include <errno.h>
#include <string.h>

#include "base/hash.h"
#include "base/intern.h"
#include "base/table.h"
#include "base/text.h"

#define AHEAD 8

struct stack {
	uint32_t *frames;
	uint32_t depth;
	uint32_t first_place; /* in `samples`, from 1. Most stacks have no other sample. */
};

struct profile {
	struct profile_info info;
	struct intern strings, frames, labels;
	uint32_t last_labels; /* as most samples have those of the one before */

	/*
	 * As in the BPF maps, a seeded hash of 64 bits stands for a stack. A long query waits
	 * mostly for memory, and comparing the frames would fetch them for every sample.
	 */
	struct table stack_ids; /* plus one */
	ARRAY(struct stack) stacks;

	ARRAY(struct sample) samples;
	struct intern later_keys; /* of the samples that are not their stack's first */
	ARRAY(uint32_t) later_places;
	uint64_t total;
	sample_watcher *watcher;
	void *watcher_context;
	int error;
};

static uint32_t add(struct profile *profile, struct intern *set, const void *data, size_t size)
{
	uint32_t id = 0;

	if (!profile->error && intern_add(set, data, size, &id) < 0)
		profile->error = -ENOMEM;
	return id;
}

struct profile *profile_new(enum profile_mode mode)
{
	struct profile *profile = calloc(1, sizeof(*profile));

	if (!profile)
		return NULL;
	profile->info.mode = mode;
	profile_add_string(profile, "", 0);
	add(profile, &profile->labels, &(struct labels){ 0 }, sizeof(struct labels));
	profile_add_stack(profile, NULL, 0);
	if (profile->error) {
		profile_free(profile);
		return NULL;
	}
	return profile;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	intern_free(&profile->strings);
	intern_free(&profile->frames);
	intern_free(&profile->labels);
	table_free(&profile->stack_ids);
	array_for_each(stack, &profile->stacks)
		free(stack->frames);
	array_free(&profile->stacks);
	intern_free(&profile->later_keys);
	array_free(&profile->later_places);
	array_free(&profile->samples);
	free(profile);
}

int profile_error(const struct profile *profile)
{
	return profile->error;
}

const struct profile_info *profile_info(const struct profile *profile)
{
	return &profile->info;
}

void profile_set_info(struct profile *profile, const struct profile_info *info)
{
	profile->info = *info;
}

void profile_info_widen(struct profile_info *info, const struct profile_info *other)
{
	uint64_t end = MAX(info->start + info->duration, other->start + other->duration);
	uint64_t recorded = profile_recorded_time(info) + profile_recorded_time(other);

	info->start = MIN(info->start, other->start);
	info->duration = end - info->start;
	info->gaps = (int64_t)(info->duration - recorded);
}

uint32_t profile_add_string(struct profile *profile, const char *text, size_t size)
{
	return add(profile, &profile->strings, text, size);
}

uint32_t profile_add_text(struct profile *profile, const char *text)
{
	return profile_add_string(profile, text, strlen(text));
}

uint32_t profile_add_frame(struct profile *profile, const struct frame *frame)
{
	return add(profile, &profile->frames, frame, sizeof(*frame));
}

uint32_t profile_add_marker(struct profile *profile, const char *name)
{
	struct frame frame = { .name = profile_add_text(profile, name), .kind = FRAME_MARKER };

	return profile_add_frame(profile, &frame);
}

uint32_t profile_add_labels(struct profile *profile, const struct labels *labels)
{
	if (memcmp(labels, profile_labels(profile, profile->last_labels), sizeof(*labels)) != 0)
		profile->last_labels = add(profile, &profile->labels, labels, sizeof(*labels));
	return profile->last_labels;
}

uint32_t profile_add_stack(struct profile *profile, const uint32_t *frames, size_t depth)
{
	size_t size = depth * sizeof(*frames);
	uint64_t hash = hash_bytes(frames, size);
	uintptr_t known = (uintptr_t)table_get(&profile->stack_ids, hash);
	struct stack stack = { .depth = depth };

	if (known || profile->error)
		return profile->error ? 0 : known - 1;
	stack.frames = profile->stacks.count < INT32_MAX ? malloc(size + 1) : NULL;
	if (!stack.frames || array_push(&profile->stacks, stack)) {
		free(stack.frames);
		profile->error = -ENOMEM;
		return 0;
	}
	if (size)
		memcpy(stack.frames, frames, size);
	profile->error = table_put(&profile->stack_ids, hash, (void *)profile->stacks.count);
	return profile->error ? 0 : profile->stacks.count - 1;
}

/* Where the place of such a sample is kept: it is 0 for a new one. NULL after an error. */
static uint32_t *find_place(struct profile *profile, const struct sample *sample)
{
	const uint32_t key[] = { sample->stack, sample->labels };
	uint32_t *first = &profile->stacks.items[sample->stack].first_place, id;

	if (!*first || profile->samples.items[*first - 1].labels == sample->labels)
		return first;
	id = add(profile, &profile->later_keys, key, sizeof(key));
	if (!profile->error && id == profile->later_places.count)
		profile->error = array_push(&profile->later_places, 0);
	return profile->error ? NULL : &profile->later_places.items[id];
}

void profile_add_sample(struct profile *profile, const struct sample *sample)
{
	uint32_t *place;

	if (!profile->error && sample->value > INT64_MAX - profile->total)
		profile->error = -EOVERFLOW;
	place = profile->error ? NULL : find_place(profile, sample);
	if (!place)
		return;
	profile->total += sample->value;
	if (*place) {
		profile->samples.items[*place - 1].value += sample->value;
		profile->samples.items[*place - 1].waits += sample->waits;
	} else {
		profile->error = array_push(&profile->samples, *sample);
		*place = profile->samples.count;
	}
	if (profile->watcher && !profile->error)
		profile->watcher(profile->watcher_context, *place - 1, sample->value);
}

void profile_rescale(struct profile *profile, uint64_t multiplier, uint64_t divisor)
{
	if (!profile->error && profile->total / divisor > INT64_MAX / multiplier)
		profile->error = -EOVERFLOW;
	if (profile->error || multiplier == divisor)
		return;
	profile->total = profile->total / divisor * multiplier;
	array_for_each(sample, &profile->samples)
		sample->value = sample->value / divisor * multiplier;
}

void profile_watch_samples(struct profile *profile, sample_watcher *watcher, void *context)
{
	profile->watcher = watcher;
	profile->watcher_context = context;
}

/* Each takes two reads from far apart in memory, which are asked for ahead. */
void profile_add_samples(struct profile *profile, const struct sample *samples, size_t count)
{
	const struct stack *stacks = profile->stacks.items;

	for (size_t i = 0; i < count; i++) {
		uint32_t place =
			i + AHEAD < count ? stacks[samples[i + AHEAD].stack].first_place : 0;

		if (i + 2 * AHEAD < count)
			__builtin_prefetch(&stacks[samples[i + 2 * AHEAD].stack]);
		if (place)
			__builtin_prefetch(&profile->samples.items[place - 1]);
		profile_add_sample(profile, &samples[i]);
	}
}

const char *profile_string(const struct profile *profile, uint32_t id)
{
	return intern_data(&profile->strings, id);
}

const struct frame *profile_frame(const struct profile *profile, uint32_t id)
{
	return intern_data(&profile->frames, id);
}

const struct labels *profile_labels(const struct profile *profile, uint32_t id)
{
	return intern_data(&profile->labels, id);
}

const uint32_t *profile_stack(const struct profile *profile, uint32_t id, size_t *depth)
{
	*depth = profile->stacks.items[id].depth;
	return profile->stacks.items[id].frames;
}

bool frame_is_woken_by(const struct profile *profile, const struct frame *frame)
{
	return frame->kind == FRAME_MARKER &&
	       text_starts_with(profile_string(profile, frame->name), PROFILE_WOKEN_PREFIX);
}

bool profile_has_wakers(const struct profile *profile)
{
	for (uint32_t id = 0; id < profile_frame_count(profile); id++)
		if (frame_is_woken_by(profile, profile_frame(profile, id)))
			return true;
	return false;
}

uint32_t profile_string_count(const struct profile *profile)
{
	return intern_count(&profile->strings);
}

uint32_t profile_frame_count(const struct profile *profile)
{
	return intern_count(&profile->frames);
}

uint32_t profile_labels_count(const struct profile *profile)
{
	return intern_count(&profile->labels);
}

uint32_t profile_stack_count(const struct profile *profile)
{
	return profile->stacks.count;
}

const struct sample *profile_samples(const struct profile *profile, size_t *count)
{
	*count = profile->samples.count;
	return profile->samples.items;
}

uint64_t profile_total(const struct profile *profile)
{
	return profile->total;
}
