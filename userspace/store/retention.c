#include "store/retention.h"

#include <time.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"

#define BOOT_ID_PATH "/proc/sys/kernel/random/boot_id"

struct moment retention_now(void)
{
	struct moment now = { .wall = clock_wall() };
	struct buffer boot_id = { 0 };
	struct timespec uptime = { 0 };

	/* Unlike CLOCK_MONOTONIC, it runs on through a suspend. */
	(void)clock_gettime(CLOCK_BOOTTIME, &uptime);
	now.uptime = uptime.tv_sec * SECOND + uptime.tv_nsec;
	now.boot = file_read(BOOT_ID_PATH, KIB, &boot_id) ? hash_word(now.uptime) :
							    strtoul(boot_id.data, NULL, 16);
	buffer_free(&boot_id);
	return now;
}

/* When the machine started, by the wall clock as it was set at that moment. */
static int64_t boot_time(const struct moment *moment)
{
	return (int64_t)(moment->wall - moment->uptime);
}

/* The earliest that any setting of the clock in this boot makes of the present. */
static uint64_t earliest_now(const struct retention *retention, const struct moment *now,
			     struct segment_list *list)
{
	int64_t booted = MIN(boot_time(now), boot_time(&retention->opened));

	array_for_each(segment, &list->segments)
		if (segment->start.boot == now->boot)
			booted = MIN(booted, boot_time(&segment->start));
	return booted + now->uptime;
}

/* The uptime of the last write, rounded up. The name is in whole seconds. */
static uint64_t end_uptime(const struct segment *segment)
{
	const struct segment *next = segment + 1;
	uint64_t length = segment->modified - MIN(segment->modified, segment->start.wall);
	uint64_t end = segment->start.uptime + MIN(length, DAY);

	if (next->start.boot == segment->start.boot && next->start.uptime >= segment->start.uptime)
		end = MIN(end, next->start.uptime + SECOND);
	return end + SECOND;
}

/* The latest that any later setting of the clock in its boot makes of a segment's end. */
static uint64_t latest_end(const struct segment *segment, const struct segment *last)
{
	int64_t booted = boot_time(&segment->start);

	for (const struct segment *later = segment;
	     later <= last && later->start.boot == segment->start.boot; later++)
		booted = MAX(booted, boot_time(&later->start));
	return booted + end_uptime(segment);
}

static bool is_older(uint64_t then, uint64_t now, uint64_t age)
{
	return then < now && now - then > age;
}

static bool is_own(const struct retention *retention, const struct segment *segment)
{
	return retention->first_sequence && segment->sequence >= retention->first_sequence &&
	       segment->start.boot == retention->opened.boot;
}

static bool counts_for_size(const struct retention *retention, const struct segment *segment)
{
	return retention->bounds.size &&
	       (!retention->bounds.size_spares_earlier || is_own(retention, segment));
}

/* `wall` is what earliest_now() gave. */
static bool is_past_age(const struct retention *retention, const struct moment *now, uint64_t wall,
			const struct segment *segment, const struct segment *last)
{
	uint64_t age = retention->bounds.age;

	if (!age || (retention->bounds.age_spares_earlier && !is_own(retention, segment)))
		return false;
	if (segment->start.boot == now->boot)
		return is_older(end_uptime(segment), now->uptime, age);
	return is_older(segment->start.wall, wall, age) &&
	       is_older(latest_end(segment, last), wall, age);
}

/*
 * A level of summary is due once a segment has so many times more segments after it than one that
 * is due for the first. So detail fades with age. The last step is deletion, after all others.
 */
static const double delays[SEGMENT_LEVELS] = { 1, 8, 64, 256, 1024, 1e15 };

static unsigned int next_step(const struct segment *segment)
{
	return segment->can_coarsen ? segment_level(segment) : SEGMENT_LEVELS - 1;
}

static struct segment *find_most_due(const struct retention *retention, struct segment_list *list)
{
	struct segment *found = NULL;
	size_t later = list->segments.count;
	double most = 0;

	array_for_each(segment, &list->segments) {
		double due = (double)--later / delays[next_step(segment)];

		if (due > most && segment->verdict == SEGMENT_KEEP &&
		    counts_for_size(retention, segment)) {
			most = due;
			found = segment;
		}
	}
	return found;
}

void retention_judge(const struct retention *retention, const struct moment *now,
		     struct segment_list *list)
{
	uint64_t wall = earliest_now(retention, now, list), total = 0;
	struct segment *due;

	array_for_each(segment, &list->segments) {
		const struct segment *last = &list->segments.items[list->segments.count - 1];
		bool is_old = segment < last && is_past_age(retention, now, wall, segment, last);

		segment->verdict = is_old ? SEGMENT_PAST_AGE : SEGMENT_KEEP;
		total += !is_old && counts_for_size(retention, segment) ? segment->size : 0;
	}
	while (total > retention->bounds.size && (due = find_most_due(retention, list))) {
		if (next_step(due) < SEGMENT_LEVELS - 1) {
			due->verdict = SEGMENT_COARSEN;
			return;
		}
		due->verdict = SEGMENT_PAST_SIZE;
		total -= due->size;
	}
}
