/* Time, in nanoseconds. */
#pragma once

#include <stdint.h>

#define MICROSECOND 1000ULL
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define NEVER UINT64_MAX

/* The clock of BPF and of perf records: CLOCK_MONOTONIC, without a time namespace's offset. */
uint64_t clock_monotonic(void);

/* Since 1970. It may step. */
uint64_t clock_wall(void);

/* What the wall clock, as it is set now, showed at a time of clock_monotonic(). */
uint64_t clock_wall_at(uint64_t monotonic);

/* The timeout for poll(2) that ends no earlier than a deadline of clock_monotonic(), or NEVER. */
int clock_timeout_ms(uint64_t deadline);
