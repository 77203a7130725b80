#include "base/options/time_parse.h"

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/clock.h"
#include "base/options/parse.h"
#include "base/text.h"

#define DIGITS "0123456789"

/* A longer bare number is a date or a Unix time that lacks its "@", not seconds ago. */
#define MAX_BARE_DIGITS 6

/* A point on the calendar, as far as the text gave it. */
struct moment {
	struct tm tm;
	uint64_t fraction;
	bool has_day, has_clock, has_zone;
	int zone; /* seconds east of UTC */
};

/* Each of these consumes what it matches. */
static bool take_word(const char **text, const char *word)
{
	if (strncasecmp(*text, word, strlen(word)) != 0)
		return false;
	*text += strlen(word);
	return true;
}

static bool take_number(const char **text, int min_digits, int max_digits, int max, int *number)
{
	int digits = 0;

	for (*number = 0; digits < max_digits && isdigit((unsigned char)**text); digits++)
		*number = *number * 10 + *(*text)++ - '0';
	return digits >= min_digits && *number <= max;
}

static void take_spaces(const char **text)
{
	*text += strspn(*text, " ");
}

static bool take_date(const char **text, struct tm *tm)
{
	int year, month, day;
	struct tm normal;

	if (!take_number(text, 4, 4, 9999, &year) || !take_word(text, "-") ||
	    !take_number(text, 1, 2, 12, &month) || !take_word(text, "-") ||
	    !take_number(text, 1, 2, 31, &day))
		return false;
	*tm = (struct tm){ .tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day };
	normal = *tm;
	(void)timegm(&normal);
	return normal.tm_mon == tm->tm_mon && normal.tm_mday == tm->tm_mday;
}

static bool take_clock(const char **text, struct moment *moment)
{
	struct tm *tm = &moment->tm;

	if (!take_number(text, 1, 2, 24, &tm->tm_hour) || !take_word(text, ":") ||
	    !take_number(text, 2, 2, 59, &tm->tm_min))
		return false;
	if (take_word(text, ":")) {
		if (!take_number(text, 2, 2, 60, &tm->tm_sec))
			return false;
		if (take_word(text, ".") || take_word(text, ","))
			for (uint64_t unit = SECOND / 10; isdigit((unsigned char)**text);
			     unit /= 10)
				moment->fraction += unit * (*(*text)++ - '0');
	}
	return tm->tm_hour < 24 || !(tm->tm_min || tm->tm_sec);
}

static bool take_zone(const char **text, int *zone)
{
	int sign = **text == '-' ? -1 : 1, hours, minutes = 0;

	if (take_word(text, "Z") || take_word(text, "UTC"))
		return true;
	if (!(take_word(text, "+") || take_word(text, "-")) || !take_number(text, 2, 2, 23, &hours))
		return false;
	if ((take_word(text, ":") || **text) && !take_number(text, 2, 2, 59, &minutes))
		return false;
	*zone = sign * (hours * 60 + minutes) * 60;
	return true;
}

/* Moves the moment to the day that holds `time` in its zone, and then by some days. */
static void set_day(struct moment *moment, uint64_t time, int days)
{
	time_t seconds = (time_t)(time / SECOND) + moment->zone;
	struct tm day = {};

	(void)(moment->has_zone ? gmtime_r : localtime_r)(&seconds, &day);
	moment->tm.tm_year = day.tm_year;
	moment->tm.tm_mon = day.tm_mon;
	moment->tm.tm_mday = day.tm_mday + days;
}

static bool parse_moment(const char *text, uint64_t now, struct moment *moment)
{
	bool yesterday = take_word(&text, "yesterday");
	bool named = yesterday || take_word(&text, "today");
	bool dated = !named && text[strspn(text, DIGITS)] == '-';

	*moment = (struct moment){ .has_day = named || dated };
	if (dated && !take_date(&text, &moment->tm))
		return false;
	if (moment->has_day && *text && !take_word(&text, "T") && !take_word(&text, " "))
		return false;
	take_spaces(&text);
	moment->has_clock = *text;
	if (moment->has_clock && !take_clock(&text, moment))
		return false;
	take_spaces(&text);
	moment->has_zone = *text;
	if (moment->has_zone && !take_zone(&text, &moment->zone))
		return false;
	if (!dated)
		set_day(moment, now, yesterday ? -1 : 0);
	return !*text && (moment->has_day || moment->has_clock);
}

static uint64_t time_of(const struct moment *moment)
{
	struct tm tm = moment->tm;
	time_t seconds;

	tm.tm_isdst = -1;
	seconds = moment->has_zone ? timegm(&tm) - moment->zone : mktime(&tm);
	if (seconds < 0)
		return 0;
	return (uint64_t)seconds < NEVER / SECOND ? seconds * SECOND + moment->fraction : NEVER;
}

static int parse_ago(const char *text, uint64_t now, uint64_t *time)
{
	char duration[64];
	uint64_t ago;
	size_t size;

	(void)take_word(&text, "-");
	size = strlen(text) - (text_ends_with(text, " ago") ? strlen(" ago") : 0);
	if (size >= sizeof(duration) ||
	    (size > MAX_BARE_DIGITS && strspn(text, DIGITS ".") == size))
		return -EINVAL;
	memcpy(duration, text, size);
	duration[size] = '\0';
	if (parse_duration(duration, &ago))
		return -EINVAL;
	*time = now - MIN(ago, now);
	return 0;
}

/* `moment` has a clock only if the text had. */
static int parse_point(const char *text, uint64_t now, uint64_t *time, struct moment *moment)
{
	if (parse_moment(text, now, moment)) {
		if (!moment->has_day && time_of(moment) > now)
			set_day(moment, now, -1);
		*time = time_of(moment);
		return 0;
	}
	moment->has_clock = false;
	if (!strcasecmp(text, "now")) {
		*time = now;
		return 0;
	}
	if (take_word(&text, "@"))
		return text[strspn(text, DIGITS ".")] || parse_duration(text, time) ? -EINVAL : 0;
	return parse_ago(text, now, time);
}

int time_parse(const char *text, uint64_t now, uint64_t *time)
{
	struct moment moment;

	return parse_point(text, now, time, &moment);
}

/* The end of a range, where only its time of day was given. */
static uint64_t place_end(struct moment *end, const struct moment *start, uint64_t since,
			  uint64_t now)
{
	struct moment midnight = { .has_zone = end->has_zone, .zone = end->zone };

	if (!start->has_clock) {
		if (time_of(end) <= since)
			set_day(end, now, 0);
		return time_of(end);
	}
	set_day(end, since, 0);
	set_day(&midnight, since, 1);
	if (time_of(end) <= since && time_of(&midnight) <= now)
		set_day(end, since, 1);
	return time_of(end);
}

/* 0310, 031000 or 3.10, but not 600 or 3600. */
static bool looks_like_clock(const char *text)
{
	size_t digits = strspn(text, DIGITS);
	int number;

	if (!take_number(&text, digits == 1 ? 1 : 2, 2, 23, &number))
		return false;
	(void)take_word(&text, ".");
	return take_number(&text, 2, 2, 59, &number) &&
	       (!*text || (take_number(&text, 2, 2, 59, &number) && !*text));
}

static long zone_at(time_t seconds)
{
	struct tm local = {};

	(void)localtime_r(&seconds, &local);
	return local.tm_gmtoff;
}

/* `time` is what the text, and its `moment`, were taken for. */
static struct time_doubt doubt_of(const char *text, const struct moment *moment, uint64_t time)
{
	struct tm typed = moment->tm;
	time_t seconds = (time_t)(time / SECOND), shown = timegm(&typed);

	if (text && looks_like_clock(text))
		return (struct time_doubt){ .kind = TIME_LOOKS_LIKE_CLOCK };
	if (!moment->has_clock || moment->has_zone || !time || time == NEVER)
		return (struct time_doubt){ .kind = TIME_CERTAIN };
	if (seconds + zone_at(seconds) != shown)
		return (struct time_doubt){ .kind = TIME_SKIPPED };
	for (int days = -1; days <= 1; days += 2) {
		time_t other = shown - zone_at(seconds + days * (time_t)(DAY / SECOND));

		if (other != seconds && other + zone_at(other) == shown)
			return (struct time_doubt){ TIME_OCCURS_TWICE, other * SECOND };
	}
	return (struct time_doubt){ .kind = TIME_CERTAIN };
}

int time_parse_range(const char *since, const char *until, uint64_t now, struct time_range *range,
		     const char **bad)
{
	struct moment start = {}, end = {};

	*range = (struct time_range){ .until = NEVER };
	*bad = since;
	if (since && *since && parse_point(since, now, &range->since, &start))
		return -EINVAL;
	*bad = until;
	if (until && *until && parse_point(until, now, &range->until, &end))
		return -EINVAL;
	if (end.has_clock && !end.has_day)
		range->until = place_end(&end, &start, range->since, now);
	range->since_doubt = doubt_of(since, &start, range->since);
	range->until_doubt = doubt_of(until, &end, range->until);
	return range->since && range->until <= range->since ? -ERANGE : 0;
}

static struct time_text spell(uint64_t time, bool with_zone)
{
	time_t seconds = (time_t)(time / SECOND);
	struct time_text out;
	struct tm local;

	if (!localtime_r(&seconds, &local) ||
	    !strftime(out.text, sizeof(out.text), with_zone ? "%F %T %z" : "%F %T", &local))
		return (struct time_text){ "?" };
	return out;
}

struct time_text time_parse_spell(uint64_t time)
{
	return spell(time, false);
}

struct time_text time_parse_spell_with_zone(uint64_t time)
{
	return spell(time, true);
}
