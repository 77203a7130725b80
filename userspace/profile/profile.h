/*
 * The one model of a profile in memory: values by stack and labels. Strings, frames, stacks and
 * sets of labels are interned, and known by ids that hold within their profile. String 0 is "",
 * and stack 0 and labels 0 are empty.
 *
 * A failed allocation is remembered: the call gives id 0, and profile_error() tells from then on.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "profile/label.h"
#include "profile/mode.h"
#include "profile/unit.h"

/* Frames that stand for no code. */
#define PROFILE_TRUNCATED "[truncated]"
#define PROFILE_VIRTUAL_THREAD "[virtual thread]"
#define PROFILE_LOST "[lost]"
#define PROFILE_COARSE "[coarse]" /* frames that old history has given up */
#define PROFILE_RUNNABLE "[runnable]"
#define PROFILE_LOCK_PREFIX "[lock " /* then the object's name, and "]" */
#define PROFILE_GIL PROFILE_LOCK_PREFIX "GIL]"
#define PROFILE_MONITOR_PREFIX PROFILE_LOCK_PREFIX "monitor "
#define PROFILE_WOKEN_PREFIX \
	"[woken by " /* then a comm and "]"; the waker's frames are inside it */
#define PROFILE_WOKEN_BY_INTERRUPT PROFILE_WOKEN_PREFIX "an interrupt]"

/* The most frames that one address gives, with --lines. */
#define MAX_INLINE_DEPTH 64

enum frame_kind {
	FRAME_NATIVE, /* also a frame of another tool's profile, whose kind is not known */
	FRAME_KERNEL,
	FRAME_JIT, /* code in no file, or named by a perf map */
	FRAME_MARKER,

	/* From here on, the frames of interpreters, in the order of enum runtime_kind. */
	FRAME_PYTHON,
	FRAME_JAVA,
	FRAME_JS,
};

enum frame_flag {
	FRAME_HAS_OFFSET = 1,
	FRAME_INLINED = 2, /* into the next frame outwards */
};

struct frame {
	uint64_t address; /* of the sampled or return address, as the ELF file has it; else 0 */
	uint32_t name; /* "main", "libfoo.so.1@0x4a10", "0x7f3a00c01040": any bytes but NUL */
	uint32_t offset; /* in the function */
	uint32_t source, line; /* 0 without --lines, but for an interpreter's source */
	uint32_t path, build_id; /* of the ELF file, the id in hex; else 0 */
	uint32_t kind : 4, flags : 4;
	uint32_t start_line : 24; /* where its function is declared, with --lines; else 0 */

	/* A string: why it has no name, or a [lock]'s kind if no caller tells that. */
	uint32_t note;
};

static inline void frame_set_start_line(struct frame *frame, uint64_t line)
{
	frame->start_line = line >> 24 ? 0 : line;
}

static inline bool frame_is_interpreted(const struct frame *frame)
{
	return frame->kind >= FRAME_PYTHON;
}

/* Whether its name ends with its file, in brackets. */
static inline bool frame_names_file(const struct frame *frame)
{
	return frame->kind == FRAME_PYTHON || frame->kind == FRAME_JS;
}

struct sample {
	uint32_t stack, labels;
	uint64_t value;
	uint64_t waits; /* how many waits the value is the sum of; 0 unless it is a time */
};

/* How much of its samples a reader wants. */
enum profile_detail {
	DETAIL_LOAD, /* no stacks */
	DETAIL_FUNCTIONS, /* on the CPU no offsets within them; a wait has them, as its site */
	DETAIL_OFFSETS,
};

struct profile_info {
	enum profile_mode mode;
	uint64_t start, duration; /* nanoseconds, the start since 1970; 0 if not known */
	int64_t gaps; /* how much of the duration was not recorded, less what was so twice */
	uint64_t period; /* nanoseconds of CPU that a value of 1 stands for; 0 if not known */
	uint32_t host; /* a string */
	struct unit unit;
};

static inline uint64_t profile_recorded_time(const struct profile_info *info)
{
	return info->duration - info->gaps;
}

/* Makes its span hold that of `other` too. */
void profile_info_widen(struct profile_info *info, const struct profile_info *other);

/* The nanoseconds that a value of 1 stands for; 0 if that is not known. */
static inline uint64_t profile_value_time(const struct profile_info *info)
{
	return mode_specs[info->mode].is_time ? mode_specs[info->mode].scale : info->period;
}

/* Samples that refer to a profile, and are not yet part of it. */
struct profile_interval {
	struct profile_info info;
	const struct sample *samples;
	size_t count;
};

struct profile;

struct profile *profile_new(enum profile_mode mode);
void profile_free(struct profile *profile);

/* 0, or the negative errno of the first failure. */
int profile_error(const struct profile *profile);

const struct profile_info *profile_info(const struct profile *profile);
void profile_set_info(struct profile *profile, const struct profile_info *info);

uint32_t profile_add_string(struct profile *profile, const char *text, size_t size);
uint32_t profile_add_text(struct profile *profile, const char *text);
uint32_t profile_add_frame(struct profile *profile, const struct frame *frame);
uint32_t profile_add_marker(struct profile *profile, const char *name); /* a frame of no code */
uint32_t profile_add_labels(struct profile *profile, const struct labels *labels);

/* Frames come leaf first: the kernel's, then the user's. */
uint32_t profile_add_stack(struct profile *profile, const uint32_t *frames, size_t depth);

/* Adds to the sample with the same stack and labels, if there is one. */
void profile_add_sample(struct profile *profile, const struct sample *sample);
void profile_add_samples(struct profile *profile, const struct sample *samples, size_t count);

/* Multiplies all values by a fraction that leaves them whole. */
void profile_rescale(struct profile *profile, uint64_t multiplier, uint64_t divisor);

/* Is told of each sample that is added: its place in profile_samples(), and how much it adds. */
typedef void sample_watcher(void *context, uint32_t place, uint64_t value);
void profile_watch_samples(struct profile *profile, sample_watcher *watcher, void *context);

/* What these return stays in place until the profile is freed. */
const char *profile_string(const struct profile *profile, uint32_t id);
const struct frame *profile_frame(const struct profile *profile, uint32_t id);
const struct labels *profile_labels(const struct profile *profile, uint32_t id);
const uint32_t *profile_stack(const struct profile *profile, uint32_t id, size_t *depth);

bool frame_is_woken_by(const struct profile *profile, const struct frame *frame);

/* Whether it was recorded with --wakers. */
bool profile_has_wakers(const struct profile *profile);

/* Ids run from 0 to the count less one. */
uint32_t profile_string_count(const struct profile *profile);
uint32_t profile_frame_count(const struct profile *profile);
uint32_t profile_labels_count(const struct profile *profile);
uint32_t profile_stack_count(const struct profile *profile);

/* Valid until the next sample is added. */
const struct sample *profile_samples(const struct profile *profile, size_t *count);

/* The sum of all values. */
uint64_t profile_total(const struct profile *profile);
