/* SIGINT and SIGTERM, held back until cprof-push is at a point where it can stop. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void stop_hold_signals(void);

bool stop_is_requested(void);

/* Sleeps until a time of clock_monotonic(). Returns false, at once, if it is time to stop. */
bool stop_sleep_until(uint64_t deadline);
