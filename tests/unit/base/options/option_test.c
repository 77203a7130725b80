#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/options/option.h"
#include "base/text.h"

static struct settings {
	uint64_t rate, time, size;
	bool left, right, quiet;
	int colour;
	const char *path;
	struct option_list labels;
} settings;

static struct option_result result;

#define FIELD(name) offsetof(struct settings, name)

OPTION_CHOICES(colour_name, "red", "green")

static const struct option_spec options[] = {
	{ "rate", 'F', OPTION_NUMBER, FIELD(rate), "HZ", .help = "", .min = 1, .max = 1000 },
	{ "time", 0, OPTION_TIME, FIELD(time), "TIME", .help = "" },
	{ "size", 0, OPTION_SIZE, FIELD(size), "SIZE", .help = "" },
	{ "left", 'l', OPTION_FLAG, FIELD(left), .help = "", .rivals = 1 },
	{ "right", 'r', OPTION_FLAG, FIELD(right), .help = "", .rivals = 1 },
	{ "quiet", 'q', OPTION_FLAG, FIELD(quiet), .help = "" },
	{ "colour", 0, OPTION_CHOICE, FIELD(colour), "NAME", .help = "", .choice = colour_name },
	{ "path", 'o', OPTION_TEXT, FIELD(path), "FILE", .help = "" },
	{ "label", 0, OPTION_LIST, FIELD(labels), "TEXT", .help = "" },
	{ "config", 0, OPTION_CONFIG, .argument = "FILE", .help = "" },
	{},
};
static const struct option_section sections[] = { { "Options", options, 0 }, {} };
static const struct option_command command = { .program = "test",
					       .sections = sections,
					       .operands = OPERANDS_FILES };

static void forget(void)
{
	array_free(&settings.labels.values);
	option_result_free(&result);
	settings = (struct settings){};
}

static int parse(char **argv)
{
	int argc = 0;

	forget();
	while (argv[argc])
		argc++;
	return option_parse(&command, argc, argv, &settings, &result);
}

#define PARSE(...) parse((char *[]){ "test", __VA_ARGS__, NULL })

/* The path of a file that holds the text. */
static char *file_of(const char *text)
{
	static char path[32];
	int fd = memfd_create("config", MFD_CLOEXEC);

	cr_assert_eq(file_write_all(fd, text, strlen(text)), 0);
	cr_assert_eq(text_format(path, sizeof(path), "/proc/self/fd/%d", fd), 0);
	return path;
}

TestSuite(option, .init = cr_redirect_stderr, .fini = forget);

Test(option, values_may_be_attached_or_apart_and_letters_may_be_joined)
{
	cr_assert_eq(PARSE("-qlF19", "--time=1m", "--size", "2K", "--colour", "green", "-o", "-"),
		     OPTION_CONTINUE);
	cr_expect(settings.quiet && settings.left && !settings.right);
	cr_expect(settings.rate == 19 && settings.time == MINUTE && settings.size == 2 * KIB);
	cr_expect_eq(settings.colour, 1);
	cr_expect_str_eq(settings.path, "-");
}

Test(option, operands_stand_anywhere_and_two_dashes_end_the_options)
{
	cr_assert_eq(PARSE("a", "-q", "-", "--", "-l", "--"), OPTION_CONTINUE);
	cr_assert_eq(result.operands.count, 4);
	cr_expect_str_eq(result.operands.items[1], "-");
	cr_expect_str_eq(result.operands.items[2], "-l");
	cr_expect_null(result.operands.items[4]);
	cr_expect(settings.quiet && !settings.left);
}

Test(option, wrong_usage_is_refused)
{
	cr_expect_eq(PARSE("--qui"), EXIT_USAGE);
	cr_expect_eq(PARSE("-x"), EXIT_USAGE);
	cr_expect_eq(PARSE("-F"), EXIT_USAGE);
	cr_expect_eq(PARSE("-F0"), EXIT_USAGE);
	cr_expect_eq(PARSE("-F1001"), EXIT_USAGE);
	cr_expect_eq(PARSE("-o", "--quiet"), EXIT_USAGE);
	cr_expect_eq(PARSE("--path="), EXIT_USAGE);
	cr_expect_eq(PARSE("--colour", "blue"), EXIT_USAGE);
	cr_expect_eq(PARSE("--quiet=maybe"), EXIT_USAGE);
	cr_expect_eq(PARSE("-lr"), EXIT_USAGE);
}

Test(option, the_command_line_wins_over_the_file_wherever_it_stands)
{
	char *path = file_of("rate = 5\ntime = 2s\nquiet = yes\nleft = yes\nlabel = a\n");

	cr_assert_eq(PARSE("-F7", "--label=b", "--config", path, "--quiet=no", "-r", "--label=c"),
		     OPTION_CONTINUE);
	cr_expect(settings.rate == 7 && settings.time == 2 * SECOND);
	cr_expect(!settings.quiet && settings.right && !settings.left);
	cr_assert_eq(settings.labels.values.count, 2);
	cr_expect_str_eq(settings.labels.values.items[0], "b");
	cr_expect_eq(option_source(&result, "rate"), OPTION_FROM_COMMAND_LINE);
	cr_expect_eq(option_source(&result, "time"), OPTION_FROM_FILE);
	cr_expect_eq(option_source(&result, "size"), OPTION_UNSET);
}

Test(option, a_file_reads_the_same_however_it_was_saved)
{
	static const char *const texts[] = {
		"rate = 19\npath = a b=c\n",
		"\xef\xbb\xbfrate = 19\r\npath = a b=c\r\n",
		"\xef\xbb\xbf# comment\rrate = 19\rpath = a b=c",
		"\n\n \t\nrate=19\n\t  path\t=\t a b=c  \n; comment\n   # comment\n\n",
		"rate = '19' ; comment\npath = \"a b=c\"\nleft = no\nright = no",
		"\xc2\xa0 rate\xc2\xa0=\xc2\xa0 19\xc2\xa0\n\xc2\xa0\npath = a b=c\n",
		"rate = 19 # comment\npath = a b=c\t# comment\n",
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		cr_assert_eq(PARSE("--config", file_of(texts[i])), OPTION_CONTINUE, "%zu", i);
		cr_expect_eq(settings.rate, 19, "%zu", i);
		cr_expect_str_eq(settings.path, "a b=c", "%zu", i);
	}
}

Test(option, quotes_keep_the_marks_of_comments)
{
	cr_assert_eq(PARSE("--config", file_of("path = \"a #b ;c\" # comment")), OPTION_CONTINUE);
	cr_expect_str_eq(settings.path, "a #b ;c");
	cr_assert_eq(PARSE("--config", file_of("path = a#b;c")), OPTION_CONTINUE);
	cr_expect_str_eq(settings.path, "a#b;c");
}

Test(option, a_long_line_is_whole_or_refused_but_never_cut)
{
	struct buffer text = {};

	buffer_printf(&text, "#%9000d\npath = %04000d\n", 1, 1);
	cr_assert_eq(PARSE("--config", file_of(text.data)), OPTION_CONTINUE);
	cr_expect_eq(strlen(settings.path), 4000);
	buffer_printf(&text, "path = %05000d\n", 1);
	cr_expect_eq(PARSE("--config", file_of(text.data)), EXIT_USAGE);
	buffer_free(&text);
}

Test(option, a_bad_value_in_the_file_is_refused_though_it_is_overruled)
{
	cr_expect_eq(PARSE("-F7", "--config", file_of("rate = fast\n")), EXIT_USAGE);
}
