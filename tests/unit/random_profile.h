/* Seeded profiles that use every part of the model, and a way to compare two. */
#pragma once

#include <criterion/criterion.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "profile/profile.h"

static inline uint64_t random_below(uint64_t *state, uint64_t bound)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return (*state >> 24) % bound;
}

static inline uint32_t random_string(struct profile *profile, uint64_t *state, uint64_t choices)
{
	static const char *const stems[] = { "main", "a;b c]: 1\n", "ns::f<int>(char)", "é→",
					     "[x]" };
	uint64_t choice = random_below(state, choices + 1);
	char text[64];
	int size = snprintf(text, sizeof(text), "%s%" PRIu64, stems[choice % ARRAY_SIZE(stems)],
			    choice);

	return profile_add_string(profile, text, choice ? size : 0);
}

/* An inlined frame lies where its caller does. */
static inline struct frame random_frame(struct profile *profile, uint64_t *state,
					const struct frame *caller)
{
	struct frame frame = { .kind = random_below(state, FRAME_MARKER + 1) };

	frame.name = random_string(profile, state, 300);
	frame.path = random_string(profile, state, 2);
	frame.build_id = random_string(profile, state, 1);
	frame.source = random_string(profile, state, 1);
	frame.note = random_string(profile, state, frame.kind == FRAME_MARKER);
	frame.line = frame.source ? random_below(state, 3) : 0;
	frame.address = random_below(state, 3) << (random_below(state, 3) * 31);
	frame.flags = random_below(state, 4) ? FRAME_HAS_OFFSET : 0;
	frame.offset = frame.flags ? (uint32_t)random_below(state, 4) - 1 : 0;
	frame.flags |= random_below(state, 4) ? 0 : FRAME_INLINED;
	if (caller && (frame.flags & FRAME_INLINED) && frame.kind == caller->kind) {
		frame.address = caller->address;
		frame.path = caller->path;
		frame.build_id = caller->build_id;
	}
	return frame;
}

static inline void random_add_sample(struct profile *profile, uint64_t *state)
{
	uint32_t frames[12];
	size_t depth = random_below(state, ARRAY_SIZE(frames) + 1);
	struct sample sample = { .value = 1 + random_below(state, 100000) };
	struct labels labels = {};

	for (size_t i = depth; i--;) {
		struct frame frame =
			random_frame(profile, state,
				     i + 1 < depth ? profile_frame(profile, frames[i + 1]) : NULL);

		frames[i] = profile_add_frame(profile, &frame);
	}
	sample.stack = profile_add_stack(profile, frames, depth);
	labels.of[LABEL_PID] = random_below(state, 3) * 2000000;
	labels.of[LABEL_COMM] = random_string(profile, state, 3);
	labels.of[LABEL_UNIT] = random_string(profile, state, 1);
	labels.of[LABEL_CONTAINER] = random_string(profile, state, 1);
	sample.labels = profile_add_labels(profile, &labels);
	sample.waits = profile_info(profile)->mode == PROFILE_CPU ? 0 : random_below(state, 300);
	profile_add_sample(profile, &sample);
}

/* An interval of ten seconds. */
static inline struct profile *random_profile(uint64_t seed, enum profile_mode mode, uint64_t start,
					     size_t samples)
{
	struct profile *profile = profile_new(mode);

	cr_assert_not_null(profile);
	profile_set_info(profile, &(struct profile_info){
					  .mode = mode,
					  .start = start,
					  .duration = 10 * SECOND,
					  .period = mode == PROFILE_CPU ? SECOND / 19 : 0,
					  .host = profile_add_string(profile, "db-1", 4),
				  });
	while (samples--)
		random_add_sample(profile, &seed);
	cr_assert_eq(profile_error(profile), 0);
	return profile;
}

static inline char *describe_sample(const struct profile *profile, const struct sample *sample)
{
	struct buffer text = {};
	size_t depth;
	const uint32_t *frames = profile_stack(profile, sample->stack, &depth);
	const uint32_t *labels = profile_labels(profile, sample->labels)->of;

	buffer_printf(&text, "%" PRIu64 " %" PRIu64 " %u|%s|%s|%s", sample->value, sample->waits,
		      labels[LABEL_PID], profile_string(profile, labels[LABEL_COMM]),
		      profile_string(profile, labels[LABEL_UNIT]),
		      profile_string(profile, labels[LABEL_CONTAINER]));
	for (size_t i = 0; i < depth; i++) {
		const struct frame *frame = profile_frame(profile, frames[i]);

		buffer_printf(&text, " {%s+%u %s:%u %s|%s@%" PRIx64 " %u %u %s}",
			      profile_string(profile, frame->name), frame->offset,
			      profile_string(profile, frame->source), frame->line,
			      profile_string(profile, frame->path),
			      profile_string(profile, frame->build_id), frame->address, frame->kind,
			      frame->flags, profile_string(profile, frame->note));
	}
	return text.data;
}

static inline int compare_descriptions(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

/* All that a profile holds, whatever its ids are. The caller frees it. */
static inline char *describe_profile(const struct profile *profile)
{
	const struct profile_info *info = profile_info(profile);
	size_t count;
	const struct sample *samples = profile_samples(profile, &count);
	ARRAY(char *) lines = {};
	struct buffer text = {};

	buffer_printf(&text, "%d %" PRIu64 " %" PRIu64 " %" PRIu64 " %s\n", info->mode, info->start,
		      info->duration, info->period, profile_string(profile, info->host));
	for (size_t i = 0; i < count; i++)
		cr_assert_eq(array_push(&lines, describe_sample(profile, &samples[i])), 0);
	array_sort(&lines, compare_descriptions);
	array_for_each(line, &lines) {
		buffer_printf(&text, "%s\n", *line);
		free(*line);
	}
	array_free(&lines);
	return text.data;
}

static inline bool profiles_equal(const struct profile *left, const struct profile *right)
{
	char *a = describe_profile(left), *b = describe_profile(right);
	bool equal = !strcmp(a, b);

	free(a);
	free(b);
	return equal;
}
