#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>

#include "base/text.h"

Test(text, printable_text_has_no_control_characters_and_no_invalid_utf8)
{
	static const char *const cases[][2] = {
		{ "caf\xc3\xa9 \xf0\x9f\x94\xa5", "caf\xc3\xa9 \xf0\x9f\x94\xa5" },
		{ "a\n\x1b\x7f\xc2\x9bz", "a????z" },
		{ "\xe2\x80\xaetxet\xe2\x80\xac", "?txet?" },
		{ "overlong \xc0\xaf", "overlong ??" },
		{ "surrogate \xed\xa0\x80", "surrogate ???" },
		{ "too high \xf4\x90\x80\x80", "too high ????" },
		{ "cut \xe2\x82", "cut ??" },
	};
	char text[32];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		cr_assert_eq(text_format(text, sizeof(text), "%s", cases[i][0]), 0);
		text[text_make_printable(text, strlen(text))] = '\0';
		cr_expect_str_eq(text, cases[i][1]);
	}
}

Test(text, formatting_tells_when_it_cuts)
{
	char text[4];

	cr_assert_eq(text_format(text, sizeof(text), "%d", 123), 0);
	cr_assert_eq(text_format(text, sizeof(text), "%d", 1234), -ENAMETOOLONG);
}

Test(text, a_suffix_may_be_the_whole_text_but_no_longer)
{
	cr_assert(text_ends_with(".so", ".so"));
	cr_assert_not(text_ends_with("so", ".so"));
}
