/* What a profile measures. One table describes the modes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum profile_mode {
	PROFILE_CPU,
	PROFILE_OFFCPU,
	PROFILE_LOCK,
	PROFILE_MODE_COUNT,
};

/* What runs the BPF program that counts. */
enum mode_source {
	MODE_FROM_TIMER,
	MODE_FROM_SCHEDULER,
};

struct mode_spec {
	const char *name; /* for --mode, and in the names of segments */
	enum mode_source source;
	bool locks_only; /* of the waits; its table has a row for each lock */

	/* A value is microseconds, with a count of waits beside it. Else it is a count itself. */
	bool is_time;
	uint64_t scale; /* what BPF counts for a value of 1 */

	/* Words that follow a value. */
	const char *unit, *short_unit; /* the latter with its space, or "" */
	const char *in_summary, *in_caption;
	const char *load_unit; /* of its time divided by the time that has passed */
	const char *in_caption_of_one, *advice_if_empty; /* these may be NULL */

	/* The two values of a pprof sample: a count, then a time. */
	struct mode_sample_types {
		const char *count, *time, *time_unit;
	} pprof;

	/* For cprof-push: the name of its series, and of a time of waiting in nanoseconds. */
	const char *pyroscope_name, *nanoseconds_type;
};

extern const struct mode_spec mode_specs[PROFILE_MODE_COUNT];

/* A bit for each mode of a run. */
typedef unsigned int mode_set;

static inline bool mode_set_has(mode_set modes, enum profile_mode mode)
{
	return modes >> mode & 1;
}

/* PROFILE_MODE_COUNT for an empty set. */
static inline enum profile_mode mode_set_first(mode_set modes)
{
	return __builtin_ctz(modes | 1U << PROFILE_MODE_COUNT);
}

#define mode_set_for_each(mode, modes)                                                    \
	for (enum profile_mode mode = mode_set_first(modes); (mode) < PROFILE_MODE_COUNT; \
	     (mode) = mode_set_first((modes) & -2U << (mode)))

/* Those of the modes that have this source. */
mode_set mode_set_uses(mode_set modes, enum mode_source source);

/* A value in samples or in nanoseconds, within what protobuf holds. */
int64_t mode_scaled(enum profile_mode mode, uint64_t value);

/* NULL past the last mode. */
const char *profile_mode_name(enum profile_mode mode);
