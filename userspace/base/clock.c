#include "base/clock.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/file.h"

static uint64_t namespace_offset;

static void read_namespace_offset(void)
{
	struct buffer text = { 0 };
	char *rest;

	if (!file_read("/proc/self/timens_offsets", KIB, &text) &&
	    (rest = strstr(text.data, "monotonic"))) {
		namespace_offset = strtoll(rest + strlen("monotonic"), &rest, 10) * SECOND;
		namespace_offset += strtoll(rest, NULL, 10);
	}
	buffer_free(&text);
}

static uint64_t read_clock(clockid_t id)
{
	struct timespec time = { 0 };

	clock_gettime(id, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

uint64_t clock_monotonic(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_namespace_offset);
	return read_clock(CLOCK_MONOTONIC) - namespace_offset;
}

uint64_t clock_wall(void)
{
	return read_clock(CLOCK_REALTIME);
}

uint64_t clock_wall_at(uint64_t monotonic)
{
	uint64_t now = clock_monotonic();

	return clock_wall() - (now - monotonic);
}

int clock_timeout_ms(uint64_t deadline)
{
	uint64_t now = clock_monotonic();

	if (deadline == NEVER)
		return -1;
	if (deadline <= now)
		return 0;
	return (int)MIN((deadline - now - 1) / MILLISECOND + 1, INT_MAX);
}
