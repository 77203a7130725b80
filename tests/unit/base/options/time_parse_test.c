#include <criterion/criterion.h>
#include <errno.h>
#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/options/time_parse.h"

/* 2026-12-25 14:30:00 in the zone below, which is 13:30 UTC. */
#define NOW (1798205400 * SECOND)

static void live_in_central_europe(void)
{
	cr_assert_eq(setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1), 0);
	tzset();
}

TestSuite(time_parse, .init = live_in_central_europe);

Test(time_parse, each_form_names_its_time)
{
	static const char *const examples[][2] = {
		{ "now", "2026-12-25 14:30:00" },
		{ "10m", "2026-12-25 14:20:00" },
		{ "-10m", "2026-12-25 14:20:00" },
		{ "1h30m ago", "2026-12-25 13:00:00" },
		{ "90", "2026-12-25 14:28:30" },
		{ "14:05", "2026-12-25 14:05:00" },
		{ "3:05:09", "2026-12-25 03:05:09" },
		{ "23:50", "2026-12-24 23:50:00" },
		{ "12:00Z", "2026-12-25 13:00:00" },
		{ "today", "2026-12-25 00:00:00" },
		{ "yesterday", "2026-12-24 00:00:00" },
		{ "Yesterday 14:05", "2026-12-24 14:05:00" },
		{ "2026-12-01", "2026-12-01 00:00:00" },
		{ "2026-12-25 14:05", "2026-12-25 14:05:00" },
		{ "2026-07-01T12:00:00Z", "2026-07-01 14:00:00" },
		{ "2026-07-01 12:00", "2026-07-01 12:00:00" },
		{ "2026-12-25T14:05:00+05:30", "2026-12-25 09:35:00" },
		{ "2026-12-25 14:05:00 -0800", "2026-12-25 23:05:00" },
		{ "2026-12-25 14:05 UTC", "2026-12-25 15:05:00" },
		{ "2024-02-29T24:00", "2024-03-01 00:00:00" },
		{ "@1798000000", "2026-12-23 05:26:40" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(examples); i++) {
		uint64_t time = 0;

		cr_expect_eq(time_parse(examples[i][0], NOW, &time), 0, "%s", examples[i][0]);
		cr_expect_str_eq(time_parse_spell(time).text, examples[i][1], "%s gave %s",
				 examples[i][0], time_parse_spell(time).text);
	}
}

Test(time_parse, fractions_count_and_far_times_are_clamped)
{
	uint64_t time;

	cr_expect(!time_parse("@1.25", NOW, &time) && time == 1250 * MILLISECOND);
	cr_expect(!time_parse("1970-01-01T00:00:01,5Z", NOW, &time) && time == 1500 * MILLISECOND);
	cr_expect(!time_parse("99999d", NOW, &time) && time == 0);
	cr_expect(!time_parse("1900-01-01", NOW, &time) && time == 0);
	cr_expect(!time_parse("9999-01-01", NOW, &time) && time == NEVER);
}

Test(time_parse, what_is_no_time_or_could_be_two_is_refused)
{
	static const char *const texts[] = {
		"",	      "soon",	      "25:00",
		"24:01",      "14:60",	      "14:5",
		"2026-02-30", "2026-13-01",   "2026-00-10",
		"01/02/2026", "1798000000",   "20261225",
		"@",	      "@10m",	      "14:05pm",
		"14:05+1",    "yesterdayish", "2026-12-25 14",
	};
	uint64_t time;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		cr_expect_eq(time_parse(texts[i], NOW, &time), -EINVAL, "'%s'", texts[i]);
}

Test(time_parse, an_end_that_is_a_time_of_day_follows_the_start)
{
	static const char *const examples[][4] = {
		{ "03:05", "03:15", "2026-12-25 03:05:00", "2026-12-25 03:15:00" },
		{ "14:00", "15:00", "2026-12-25 14:00:00", "2026-12-25 15:00:00" },
		{ "23:00", "23:30", "2026-12-24 23:00:00", "2026-12-24 23:30:00" },
		{ "23:50", "00:10", "2026-12-24 23:50:00", "2026-12-25 00:10:00" },
		{ "2026-12-20 14:00", "15:00", "2026-12-20 14:00:00", "2026-12-20 15:00:00" },
		{ "1h", "15:00", "2026-12-25 13:30:00", "2026-12-25 15:00:00" },
		{ "3d", "14:00", "2026-12-22 14:30:00", "2026-12-25 14:00:00" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(examples); i++) {
		struct time_range range;
		const char *bad;

		cr_assert_eq(time_parse_range(examples[i][0], examples[i][1], NOW, &range, &bad),
			     0);
		cr_expect_str_eq(time_parse_spell(range.since).text, examples[i][2]);
		cr_expect_str_eq(time_parse_spell(range.until).text, examples[i][3]);
	}
}

Test(time_parse, a_range_may_be_open_but_not_backwards)
{
	struct time_range range;
	const char *bad;

	cr_expect(!time_parse_range(NULL, "", NOW, &range, &bad));
	cr_expect(range.since == 0 && range.until == NEVER);
	cr_expect_eq(time_parse_range("1h", "2h", NOW, &range, &bad), -ERANGE);
	cr_expect_eq(time_parse_range("03:15", "03:05", NOW, &range, &bad), -ERANGE);
	cr_expect_eq(time_parse_range("1h", "later", NOW, &range, &bad), -EINVAL);
	cr_expect_str_eq(bad, "later");
}

Test(time_parse, a_time_that_may_be_meant_otherwise_is_doubted)
{
	static const struct {
		const char *text;
		unsigned int kind;
	} examples[] = {
		{ "0310", TIME_LOOKS_LIKE_CLOCK },
		{ "141500", TIME_LOOKS_LIKE_CLOCK },
		{ "3.10", TIME_LOOKS_LIKE_CLOCK },
		{ "90", TIME_CERTAIN },
		{ "600", TIME_CERTAIN },
		{ "120", TIME_CERTAIN },
		{ "3600", TIME_CERTAIN },
		{ "1.5", TIME_CERTAIN },
		{ "0310s", TIME_CERTAIN },
		{ "1800 ago", TIME_CERTAIN },
		{ "2026-10-25 01:59:59", TIME_CERTAIN },
		{ "2026-10-25 02:00", TIME_OCCURS_TWICE },
		{ "2026-10-25 02:59:59", TIME_OCCURS_TWICE },
		{ "2026-10-25 03:00", TIME_CERTAIN },
		{ "2026-10-25 02:30 +02", TIME_CERTAIN },
		{ "2026-10-24 24:00", TIME_CERTAIN },
		{ "2026-03-29 02:30", TIME_SKIPPED },
		{ "2026-03-29 03:00", TIME_CERTAIN },
		{ "23:50", TIME_CERTAIN },
		{ "9999-01-01 12:00", TIME_CERTAIN },
	};

	for (size_t i = 0; i < ARRAY_SIZE(examples); i++) {
		const char *text = examples[i].text, *bad;
		struct time_range range;

		cr_assert_neq(time_parse_range(text, NULL, NOW, &range, &bad), -EINVAL, "%s", text);
		cr_expect_eq(range.since_doubt.kind, examples[i].kind, "%s", text);
		cr_assert_eq(time_parse_range(NULL, text, NOW, &range, &bad), 0);
		cr_expect_eq(range.until_doubt.kind, examples[i].kind, "%s", text);
	}
}
