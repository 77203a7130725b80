/* Profiles from text and text from profiles, for the tests of formats. */
#pragma once

#include <criterion/criterion.h>
#include <string.h>

#include "format/input/input.h"
#include "output/formats.h"

#define GROUP_COMM (GROUP_LABEL + LABEL_COMM)
#define GROUP_PID (GROUP_LABEL + LABEL_PID)
#define GROUP_UNIT (GROUP_LABEL + LABEL_UNIT)
#define GROUP_CONTAINER (GROUP_LABEL + LABEL_CONTAINER)

#define LABELS(profile, ...) profile_add_labels(profile, &(struct labels){ { __VA_ARGS__ } })

static inline uint32_t fixture_string(struct profile *profile, const char *text)
{
	return profile_add_string(profile, text, strlen(text));
}

static inline struct profile *fixture_read(const char *text, enum profile_mode mode)
{
	const struct input_options options = { .mode = mode };
	struct profile *profile;

	cr_assert_eq(input_parse(text, strlen(text), "test", &options, &profile), 0, "%s", text);
	return profile;
}

/* A diff unless `before` is NULL. The caller frees the text. */
static inline char *fixture_write(const char *name, const struct profile *before,
				  const struct profile *after, struct format_options options)
{
	const struct format *format = format_by_name(name);
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	cr_assert_not_null(out);
	cr_assert_eq(before ? format->write_diff(out, before, after, &options) :
			      format->write(out, after, &options),
		     0);
	cr_assert_eq(fclose(out), 0);
	return text;
}

/* Compares what a format writes, with the options that follow, to the expected text. */
#define expect_diff(name, before, after, expected, ...)                                \
	do {                                                                           \
		char *written = fixture_write(name, before, after,                     \
					      (struct format_options){ __VA_ARGS__ }); \
		cr_expect_str_eq(written, expected);                                   \
		free(written);                                                         \
	} while (0)

#define expect_text(name, profile, expected, ...) \
	expect_diff(name, NULL, profile, expected, __VA_ARGS__)
