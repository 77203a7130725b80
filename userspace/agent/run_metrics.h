/* cprof's own counters and cost, for --metrics. */
#pragma once

#include "agent/run.h"

/* Does nothing without --metrics, and never waits. */
void run_metrics_save(const struct run *run, const struct output_counts counts[PROFILE_MODE_COUNT]);
