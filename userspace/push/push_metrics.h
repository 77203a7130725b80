/* The counters of cprof-push. */
#pragma once

#include <stdint.h>

#include "base/worker/metrics_file.h"

struct push_metrics {
	uint64_t sent_profiles, sent_bytes, refused_profiles, retries;
	uint64_t deleted_segments, damaged_segments;
	uint64_t behind; /* nanoseconds since the oldest interval that waits was stored */
	uint64_t last_success; /* nanoseconds since 1970 */
};

void push_metrics_save(const struct push_metrics *counts, struct metrics_file *file);
