/* cprof's own counters and cost, for --metrics. */
#pragma once

#include "agent/collector.h"

/* Returns 0 or a negative errno, and logs nothing. */
int run_metrics_save(const char *path, const struct collector *collector,
		     const struct output_counts *output);
