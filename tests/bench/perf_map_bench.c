/* What perf maps cost as they grow: in all, and in the main process, which must not stall. */
#include <err.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "resolve/runtime/perf_map.h"

#define BASE 0x7f0000000000ULL
#define LOOK_UPS 1000000

struct bench {
	struct worker_pool *pool;
	struct perf_map_set *set;
	struct runtime_target owner;
	char path[64];
};

static double seconds_of(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / SECOND;
}

/* Distinct, and in no order. */
static unsigned long long address_of(uint32_t line)
{
	return BASE + (line * 2654435761U) * 64ULL;
}

static void append_lines(const char *path, uint32_t from, uint32_t to)
{
	FILE *file = fopen(path, "a");

	for (uint32_t i = from; file && i < to; i++)
		(void)fprintf(file, "%llx 40 JS:*function%u /app/node_modules/lib/index.js:%u:15\n",
			      address_of(i), i, i % 1000);
	if (!file || fclose(file))
		err(1, "%s", path);
}

static void measure(const struct bench *bench, uint32_t lines, uint32_t steps)
{
	struct perf_map *map = perf_map_new(bench->set);
	double total = 0, longest = 0, start;
	struct runtime_symbol symbol;

	for (uint32_t step = 0; step < steps; step++) {
		double own;

		if (lines)
			append_lines(bench->path, lines / steps * step, lines / steps * (step + 1));
		start = seconds_of(CLOCK_MONOTONIC);
		own = seconds_of(CLOCK_THREAD_CPUTIME_ID);
		perf_map_refresh(map, &bench->owner);
		worker_pool_wait(bench->pool);
		own = seconds_of(CLOCK_THREAD_CPUTIME_ID) - own;
		longest = MAX(longest, own);
		total += seconds_of(CLOCK_MONOTONIC) - start;
	}
	start = seconds_of(CLOCK_THREAD_CPUTIME_ID);
	for (uint32_t i = 0; lines && i < LOOK_UPS; i++)
		if (!perf_map_find(map, address_of(i * 7 % lines) + 1, &symbol))
			errx(1, "a line was lost");
	printf("%9u %9u %10.1f %16.2f %12.0f\n", lines, steps, total * 1e3, longest * 1e3,
	       (seconds_of(CLOCK_THREAD_CPUTIME_ID) - start) * 1e9 / LOOK_UPS);
	perf_map_free(map);
	unlink(bench->path);
}

int main(void)
{
	struct bench bench = { .owner = { .pid = getpid(),
					  .tid = getpid(),
					  .inner_pid = getpid(),
					  .uid = getuid(),
					  .start_time = clock_monotonic() } };

	if (worker_pool_start(&bench.pool) || !(bench.set = perf_map_set_new(bench.pool)) ||
	    text_format(bench.path, sizeof(bench.path), "/tmp/perf-%d.map", getpid()))
		errx(1, "cannot start");
	puts("    lines refreshes   total ms  longest main ms  look-up ns");
	measure(&bench, 0, 1000);
	for (uint32_t lines = 20000; lines <= 2000000; lines *= 10) {
		measure(&bench, lines, 1);
		measure(&bench, lines, 100);
	}
	worker_pool_stop(bench.pool);
	perf_map_set_free(bench.set);
	return 0;
}
