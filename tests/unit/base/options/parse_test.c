#include <criterion/criterion.h>
#include <errno.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/options/parse.h"

struct example {
	const char *text;
	uint64_t value;
};

typedef int parser(const char *text, uint64_t *value);

static void expect_values(parser *parse, const struct example *example)
{
	for (; example->text; example++) {
		uint64_t value = 7;

		cr_expect_eq(parse(example->text, &value), 0, "%s", example->text);
		cr_expect_eq(value, example->value, "%s", example->text);
	}
}

static void expect_errors(parser *parse, int err, const char *const *text)
{
	uint64_t value;

	for (; *text; text++)
		cr_expect_eq(parse(*text, &value), err, "'%s'", *text);
}

#define VALUES(...) ((const struct example[]){ __VA_ARGS__, {} })
#define TEXTS(...) ((const char *const[]){ __VA_ARGS__, NULL })

Test(parse, a_number_is_decimal_digits_alone)
{
	expect_values(parse_number,
		      VALUES({ "0", 0 }, { "010", 10 }, { "18446744073709551615", UINT64_MAX }));
	expect_errors(parse_number, -EINVAL,
		      TEXTS("", "-1", "+1", " 1", "1 ", "0x10", "1.0", "1e3"));
	expect_errors(parse_number, -ERANGE, TEXTS("18446744073709551616"));
}

Test(parse, durations_are_exact)
{
	expect_values(parse_duration,
		      VALUES({ "30", 30 * SECOND }, { "0.1", 100 * MILLISECOND },
			     { ".5", 500 * MILLISECOND }, { "1.5s", 1500 * MILLISECOND },
			     { "500ms", 500 * MILLISECOND }, { "10m", 10 * MINUTE },
			     { "10 min", 10 * MINUTE }, { "1h30m", 90 * MINUTE },
			     { "1h 30m", 90 * MINUTE }, { "7d", 7 * DAY }, { "2w", 14 * DAY },
			     { "0.33333333333333333333333s", 333333333 }));
}

Test(parse, a_duration_that_could_mean_two_things_is_refused)
{
	expect_errors(parse_duration, -EINVAL,
		      TEXTS("", "s", "-1", "1h30", "30m1h", "1s1s", "1M", "1,5s", "1.", "1..5",
			    "inf", "nan", "1e3", "10x"));
	expect_errors(parse_duration, -ERANGE, TEXTS("18446744074", "999999d", "213503d24h"));
}

Test(parse, sizes_are_powers_of_1024)
{
	expect_values(parse_size, VALUES({ "4096", 4096 }, { "9B", 9 }, { "64k", 64 * KIB },
					 { "512MiB", 512 * MIB }, { "1.5G", 1536 * MIB },
					 { "1 gb", GIB }, { "2T", 2048 * GIB }));
	expect_errors(parse_size, -EINVAL, TEXTS("", "G", "1.5", "1iB", "1GG", "-1K", "1G1M"));
	expect_errors(parse_size, -ERANGE, TEXTS("16777216T"));
}

Test(parse, values_are_spelled_in_the_largest_unit_that_is_exact)
{
	cr_expect_str_eq(parse_spell_duration(7 * DAY).text, "7d");
	cr_expect_str_eq(parse_spell_duration(90 * MINUTE).text, "90m");
	cr_expect_str_eq(parse_spell_duration(0).text, "0");
	cr_expect_str_eq(parse_spell_size(1536 * MIB).text, "1536M");
	cr_expect_str_eq(parse_spell_size(1000).text, "1000");
}
