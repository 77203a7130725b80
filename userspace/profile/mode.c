#include "profile/mode.h"

#include <stddef.h>

#include "base/clock.h"
#include "base/macros.h"

#define WAITING                                                                     \
	.source = MODE_FROM_SCHEDULER, .is_time = true, .scale = MICROSECOND,       \
	.unit = "microseconds", .short_unit = " us", .in_summary = "us of waiting", \
	.load_unit = "threads waiting"

const struct mode_spec mode_specs[PROFILE_MODE_COUNT] = {
	[PROFILE_CPU] = {
		.name = "cpu",
		.source = MODE_FROM_TIMER,
		.scale = 1,
		.unit = "samples",
		.short_unit = "",
		.in_summary = "samples",
		.in_caption = "samples",
		.load_unit = "CPUs",
		.in_caption_of_one = "sample",
		.advice_if_empty = "the target used next to no CPU: `--mode offcpu` shows where it waits",
		.pprof = { "samples", "cpu", "nanoseconds" },
		.pyroscope_name = "process_cpu",
	},
	[PROFILE_OFFCPU] = {
		.name = "offcpu",
		WAITING,
		.in_caption = "off CPU",
		.pprof = { "waits", "offcpu", "microseconds" },
		.pyroscope_name = "off_cpu",
		.nanoseconds_type = "off_cpu",
	},
	[PROFILE_LOCK] = {
		.name = "lock",
		WAITING,
		.locks_only = true,
		.in_caption = "of futex waits",
		.pprof = { "waits", "lock", "microseconds" },
		.pyroscope_name = "lock",
		.nanoseconds_type = "delay",
	},
};

mode_set mode_set_uses(mode_set modes, enum mode_source source)
{
	mode_set found = 0;

	mode_set_for_each(mode, modes)
		found |= (mode_set)(mode_specs[mode].source == source) << mode;
	return found;
}

int64_t mode_scaled(enum profile_mode mode, uint64_t value)
{
	return (int64_t)(MIN(value, INT64_MAX / mode_specs[mode].scale) * mode_specs[mode].scale);
}

const char *profile_mode_name(enum profile_mode mode)
{
	return mode < PROFILE_MODE_COUNT ? mode_specs[mode].name : NULL;
}
