/* What the values of a profile count, where a file of another tool makes that differ from its mode.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define UNIT_MAX_DECIMALS 18

/* A zeroed one is the unit of the mode. Only profiles in CPU mode have another. */
struct unit {
	char type[48], name[24]; /* as pprof has them: "inuse_space" and "bytes"; "" for samples */
	uint8_t decimals; /* values are multiplied by 10 to this power, to keep their fractions */
	bool is_foreign; /* another tool took the samples */
};

struct unit_words {
	char text[112];
};

/* Cuts names that are too long. */
struct unit unit_of(const char *type, const char *name);

/* CPU time, in steps of a microsecond or else of a nanosecond. */
struct unit unit_of_cpu_time(uint64_t step);

static inline bool unit_is_plain(const struct unit *unit)
{
	return !*unit->type && !unit->decimals;
}

/* Whether they differ in nothing but their decimals. */
bool unit_is_alike(const struct unit *a, const struct unit *b);

/* 10 to that power. */
uint64_t unit_scale(unsigned int decimals);

/* What follows a value: "cycles", "bytes of inuse_space", "units of 0.01 samples", or `plain`. */
struct unit_words unit_words(const struct unit *unit, const char *plain);
