/* When to repeat a job after a failure that may pass, such as a killed worker. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A zeroed one is due. Zero it again after a success. */
struct retry {
	uint64_t time; /* of clock_monotonic() */
	unsigned int failures;
};

/*
 * The first retry is due at once, and later ones after a pause that doubles up to 8 s.
 * Returns whether the job has now failed more than once, which is worth a warning.
 */
bool retry_note_failure(struct retry *retry);
bool retry_is_due(const struct retry *retry);

/* What a job's negative status means, for a warning. */
const char *retry_cause(int err);
