#include "profile/profile.h"

#include <errno.h>
#include <string.h>

#include "base/intern.h"
#include "base/macros.h"

struct profile {
	struct profile_info info;
	struct intern strings, frames, stacks;
	struct intern sample_keys; /* a key's id is its sample's place */
	ARRAY(struct sample) samples;
	uint64_t total;
	int error;
};

struct sample_key {
	uint32_t stack;
	struct labels labels;
};

static uint32_t add(struct profile *profile, struct intern *set, const void *data, size_t size)
{
	uint32_t id = 0;

	if (!profile->error && intern_add(set, data, size, &id) < 0)
		profile->error = -ENOMEM;
	return id;
}

const char *profile_mode_name(enum profile_mode mode)
{
	static const char *const names[] = {
		[PROFILE_CPU] = "cpu",
		[PROFILE_OFFCPU] = "offcpu",
		[PROFILE_LOCK] = "lock",
	};

	return mode < ARRAY_SIZE(names) ? names[mode] : NULL;
}

struct profile *profile_new(enum profile_mode mode)
{
	struct profile *profile = calloc(1, sizeof(*profile));

	if (!profile)
		return NULL;
	profile->info.mode = mode;
	profile_add_string(profile, "", 0);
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
	intern_free(&profile->stacks);
	intern_free(&profile->sample_keys);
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

uint32_t profile_add_string(struct profile *profile, const char *text, size_t size)
{
	return add(profile, &profile->strings, text, size);
}

uint32_t profile_add_frame(struct profile *profile, const struct frame *frame)
{
	return add(profile, &profile->frames, frame, sizeof(*frame));
}

uint32_t profile_add_stack(struct profile *profile, const uint32_t *frames, size_t depth)
{
	return add(profile, &profile->stacks, frames, depth * sizeof(*frames));
}

void profile_add_sample(struct profile *profile, const struct sample *sample)
{
	struct sample_key key = { sample->stack, sample->labels };
	uint32_t id = add(profile, &profile->sample_keys, &key, sizeof(key));

	if (!profile->error && sample->value > INT64_MAX - profile->total)
		profile->error = -EOVERFLOW;
	if (profile->error)
		return;
	profile->total += sample->value;
	if (id == profile->samples.count) {
		profile->error = array_push(&profile->samples, *sample);
		return;
	}
	profile->samples.items[id].value += sample->value;
	profile->samples.items[id].waits += sample->waits;
}

const char *profile_string(const struct profile *profile, uint32_t id)
{
	return intern_data(&profile->strings, id);
}

const struct frame *profile_frame(const struct profile *profile, uint32_t id)
{
	return intern_data(&profile->frames, id);
}

const uint32_t *profile_stack(const struct profile *profile, uint32_t id, size_t *depth)
{
	*depth = intern_size(&profile->stacks, id) / sizeof(uint32_t);
	return intern_data(&profile->stacks, id);
}

uint32_t profile_string_count(const struct profile *profile)
{
	return intern_count(&profile->strings);
}

uint32_t profile_frame_count(const struct profile *profile)
{
	return intern_count(&profile->frames);
}

uint32_t profile_stack_count(const struct profile *profile)
{
	return intern_count(&profile->stacks);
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
