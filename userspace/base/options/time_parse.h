/* Points in time as people type them, as nanoseconds since 1970. Nothing here logs. */
#pragma once

#include <stdint.h>

#define TIME_PARSE_FORMS \
	"10m (ago), 14:05, 2026-12-25 14:05, 2026-12-25T14:05Z, @1798000000, yesterday or now"

/*
 * Local time unless a zone is given. A day alone is its midnight, and a time of day alone is the
 * last such up to `now`. Anything before 1970 gives 0. Returns 0 or -EINVAL.
 */
int time_parse(const char *text, uint64_t now, uint64_t *time);

/* Why a time may not be the one that was meant. */
struct time_doubt {
	enum {
		TIME_CERTAIN,
		TIME_LOOKS_LIKE_CLOCK, /* 0310 or 14.05, which count seconds ago */
		TIME_OCCURS_TWICE, /* as the clocks go back */
		TIME_SKIPPED, /* as they go forward */
	} kind;
	uint64_t other; /* of one that occurs twice */
};

struct time_range {
	uint64_t since, until;
	struct time_doubt since_doubt, until_doubt;
};

/*
 * NULL or "" leaves an end open: 0 or NEVER. After a start that has a time of day, an end that is
 * only a time of day lies on the same day, or on the next if that has begun and the order needs it.
 * Returns 0, -EINVAL with `bad` set to the text at fault, or -ERANGE if the end is not after the
 * start.
 */
int time_parse_range(const char *since, const char *until, uint64_t now, struct time_range *range,
		     const char **bad);

struct time_text {
	char text[32];
};

/* "2026-12-25 14:05:00", in local time. */
struct time_text time_parse_spell(uint64_t time);

/* "2026-12-25 14:05:00 +0100". */
struct time_text time_parse_spell_with_zone(uint64_t time);
