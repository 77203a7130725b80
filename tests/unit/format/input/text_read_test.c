#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <errno.h>

#include "base/buffer.h"
#include "format/input/text_reader.h"
#include "tests/unit/format_fixture.h"

static void expect_folded(const char *input, const char *expected)
{
	struct profile *profile = fixture_read(input, PROFILE_CPU);

	expect_text("folded", profile, expected);
	profile_free(profile);
}

static int parse_error(const char *input)
{
	struct profile *profile;
	int err = input_parse(input, strlen(input), "in", &(struct input_options){ 0 }, &profile);

	profile_free(profile);
	return err;
}

Test(text_read, kstack_ustack_comm_keeps_entries_with_either_half_empty)
{
	expect_folded("Attaching 1 probe...\n^C\n\n"
		      "@[\n    vfs_read+169\n, \n    read+16\n    main+4\n, app]: 1\n"
		      "@[, \n    main+9\n, app]: 2\n"
		      "@[\n    worker_thread+8\n, , kworker/0:1]: 4\n"
		      "@[, , app]: 8\n",
		      "app 8\napp;main 2\napp;main;read;vfs_read 1\nkworker/0:1;worker_thread 4\n");
}

Test(text_read, frames_may_be_indented_by_eight_a_tab_or_nothing)
{
	expect_folded("Attached 1 probe\n"
		      "@cpu[\n        b+1\n        a+2\n, app]: 1\n"
		      "@cpu[\n\tb+1\n\ta+2\n,app]: 2\n"
		      "@cpu[,,app]: 8\n"
		      "@[\nb+1\na+2\n]: 4\n",
		      "a;b 4\napp 8\napp;a;b 3\n");
}

Test(text_read, keys_may_come_in_any_order)
{
	expect_folded(
		"@[812, app, \n    read+16\n, \n    vfs_read+1\n    entry_SYSCALL_64+2\n]: 1\n"
		"@[812, app, , ]: 2\n"
		"@calls[app]: 4\n"
		"@[]: 8\n"
		"@total: 15\n",
		"812, app 2\n812, app;read;entry_SYSCALL_64;vfs_read 1\n[none] 8\napp 4\n");
}

Test(text_read, the_perf_stack_mode_loses_its_address_and_file)
{
	expect_folded("@[\n\t7f041a563b77 f(int)+12 (/lib/a (1).so)\n"
		      "\t558bb1aa71e4 0x558bb1aa71e4 ([unknown])\n\tffffffff81000000 g+3\n]: 1\n",
		      "g;0x558bb1aa71e4;f(int) 1\n");
}

Test(text_read, what_scripts_print_around_entries_is_passed_over)
{
	expect_folded("Attaching 3 probes...\nSampling... Hit Ctrl-C to end.\n14:05:01\n"
		      "@[, a]: 1\n14:05:02\nLost 3 events\n^C@[, a]: 2\n",
		      "a 3\n");
}

Test(text_read, a_histogram_with_no_key_is_passed_over)
{
	expect_folded("@[, a]: 1\n@h: \n(..., 0)  2 |@@  |\n[0]  0 |    |\n[2K, 4K)  4 |@@@@|\n",
		      "a 1\n");
}

Test(text_read, names_that_look_like_syntax_stay_names)
{
	expect_folded("@[\n    ,\n    @[\n    ]\n    f]: 1+2\n, a]: 7]: 3\n",
		      "a]:_7;f]:_1;];@[;, 3\n");
	expect_folded("@[a]: 3\nAttached 1 probe 2\n", "@[a]: 3\nAttached 1 probe 2\n");
	expect_folded("@[, a;b]: 3\n@n: 3\n", "a:b 3\n");
	expect_folded("@[;f]: 3\n#1;g 2\n", "#1;g 2\n@[;f]: 3\n");
}

Test(text_read, an_indented_stack_with_a_name_like_a_heading_of_perf_is_folded_text)
{
	expect_folded(" server;log_event 812 1.5: write: done 7\n",
		      "server;log_event 812 1.5: write: done 7\n");
	expect_folded(" fifteen_letters   812   1.500000: sched:switch: prio 7\n",
		      "fifteen_letters 1\n");
}

Test(text_read, a_comm_like_a_map_of_bpftrace_leaves_the_text_that_of_perf)
{
	expect_folded("@[x   812   1.500000: cpu-clock:\n\t          401000 f+0x4 (/app)\n\n"
		      "app   813   1.600000: cpu-clock:\n\t          402000 g+0x4 (/app)\n\n",
		      "@[x;f 1\napp;g 1\n");
	expect_folded("@[x 812 1.5: write: done, \n    f+4\n]: 3\n",
		      "x 812 1.5: write: done;f 3\n");
	expect_folded("@[x 812 1.5: write: done,\n    f+4\n]: 3\n", "x 812 1.5: write: done;f 3\n");
}

Test(text_read, a_name_is_not_written_with_a_byte_order_mark_at_its_start)
{
	expect_folded("@[\n    f\xef\xbb\xbf\n, \xef\xbb\xbf app]: 2\n", "? app;f\xef\xbb\xbf 2\n");
}

Test(text_read, folded_names_stay_as_they_are)
{
	static const char text[] = "java;a b;Lx/Y:::z_[j];f+12;g@plt;ksys_read_[k] 5\n";

	expect_folded(text, text);
}

Test(text_read, no_offsets_also_applies_to_collapsed_bpftrace_text)
{
	static const char text[] = "_start+3;f+12;[lock a+40] 1\n_start+3;f+16;[lock a+40] 2\n";
	struct input_options options = { .no_offsets = true };
	struct profile *profile;

	cr_assert_eq(input_parse(text, strlen(text), "in", &options, &profile), 0);
	expect_text("folded", profile, "_start;f;[lock a+40] 3\n");
	profile_free(profile);
}

Test(text_read, a_file_saved_by_an_editor_reads_like_a_clean_one)
{
	expect_folded("\xef\xbb\xbf"
		      "a;b 1\r\n\r\n  a;b \t 2 \r\n# note\r\na;c 4.0",
		      "a;b 3\na;c 4\n");
	expect_folded("a;b 1\ra;c 2\r", "a;b 1\na;c 2\n");
	expect_folded("\xef\xbb\xbf  @[ \r\n\r\n      b+1 \r\n  ,\r\n      c\r\n  , a]:  3",
		      "a;c;b 3\n");
	expect_folded("a 0\n 13\n", "[none] 13\n");
	expect_folded("", "");
}

Test(text_read, offsets_and_lines_are_told_from_names)
{
	static const struct {
		const char *text, *name, *source;
		uint32_t offset, line;
	} cases[] = {
		{ "f+23@src/a.c:41", "f", "src/a.c", 23, 41 },
		{ "[inlined] f@mod/x@v1.2/a.go:7", "f", "mod/x@v1.2/a.go", 0, 7 },
		{ "libc.so.6@0x4a10+23@a.c:1", "libc.so.6@0x4a10", "a.c", 23, 1 },
		{ "f@@V_2+3@a.c:1", "f@@V_2", "a.c", 3, 1 },
		{ "puts@plt+4", "puts@plt", "", 4, 0 },
		{ "operator++3", "operator+", "", 3, 0 },
		{ "JS:*f /lib/@scope/a.js:4:15", "JS:*f /lib/@scope/a.js:4:15", "", 0, 0 },
		{ "f+007", "f+007", "", 0, 0 },
		{ "f+4294967296", "f+4294967296", "", 0, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct buffer text = { 0 };
		struct profile *profile;
		const struct frame *frame;

		buffer_printf(&text, "@[\n    %s\n, a]: 1\n\n", cases[i].text);
		profile = fixture_read(text.data, PROFILE_CPU);
		frame = profile_frame(profile, 0);
		cr_expect_str_eq(profile_string(profile, frame->name), cases[i].name);
		cr_expect_str_eq(profile_string(profile, frame->source), cases[i].source);
		cr_expect(frame->offset == cases[i].offset && frame->line == cases[i].line);
		expect_text("bpftrace", profile, text.data);
		profile_free(profile);
		buffer_free(&text);
	}
}

Test(text_read, malformed_input_is_refused_with_its_line, .init = cr_redirect_stderr)
{
	static const char *const cases[][2] = {
		{ "a 1\n\nno count\nnor here\n", "in:3: expected a folded" },
		{ "a 1,5\n", "in:1: expected a folded" },
		{ "a -1\n", "in:1: expected a folded" },
		{ "a 9223372036854775807\nb 1\n", "in:2: the counts add up" },
		{ "a 99999999999999999999999\n", "in:1: the counts add up" },
		{ "@[, a]: 1\n@[\n    f\n", "in:2: this entry has no closing" },
		{ "@[\n    f\n@[\n    g\n, a]: 1\n", "in:1: this entry has no closing" },
		{ "@[\n    f\n, a]: many\n", "in:3: expected a whole count" },
		{ "@[\n, a]: 1\n    f\n, a]: 1\n", "in:4: expected an entry" },
		{ "Attaching 1 probe...\n    f\n, a]: 1\n", "in:3: expected an entry" },
	};
	char line[512];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		cr_assert_eq(parse_error(cases[i][0]), -EINVAL, "%s", cases[i][0]);
		fflush(stderr);
		cr_assert_not_null(fgets(line, sizeof(line), cr_get_redirected_stderr()));
		cr_expect_not_null(strstr(line, cases[i][1]), "%s", line);
	}
}

Test(text_read, depth_is_limited, .init = cr_redirect_stderr)
{
	struct buffer text = { 0 };

	buffer_append_string(&text, "root");
	for (int i = 0; i < TEXT_MAX_DEPTH; i++)
		buffer_append_string(&text, ";f");
	buffer_append_string(&text, " 1");
	cr_expect_eq(parse_error(text.data), 0);
	buffer_append_string(&text, ";f 1");
	cr_expect_eq(parse_error(text.data), -E2BIG);
	buffer_free(&text);
}

/* Text cannot keep a space at either end of a name, nor ", " at the start of a comm. */
static uint32_t random_name(struct profile *profile, unsigned int *seed)
{
	static const char *const parts[] = { "f",    "main",	 ";",	 "]: 7", " 1", "\n",
					     "\xff", "\xc3\xa9", ",",	 "@[",	 "]",  "<a, b>",
					     "::",   "#",	 "_[k]", "." };
	struct buffer name = { 0 };
	uint32_t id;

	for (int left = 1 + rand_r(seed) % 4; left; left--) {
		const char *part = parts[rand_r(seed) % ARRAY_SIZE(parts)];

		buffer_append_string(&name, part + (name.size < 2 && *part == ' '));
	}
	id = fixture_string(profile, name.data);
	buffer_free(&name);
	return id;
}

static uint32_t random_frame(struct profile *profile, unsigned int *seed)
{
	static const uint32_t flags[] = { 0, FRAME_HAS_OFFSET, FRAME_INLINED };
	struct frame frame = { .name = random_name(profile, seed),
			       .offset = rand_r(seed) % 1000,
			       .flags = flags[rand_r(seed) % ARRAY_SIZE(flags)] };

	if (rand_r(seed) % 3 == 0) {
		frame.source = fixture_string(profile, "src/a b.c");
		frame.line = rand_r(seed) % 100;
	}
	return profile_add_frame(profile, &frame);
}

static struct profile *random_profile(unsigned int seed)
{
	struct profile *profile = profile_new(PROFILE_CPU);

	cr_assert_not_null(profile);
	for (int left = 1 + rand_r(&seed) % 30; left; left--) {
		uint32_t frames[6];
		size_t depth = rand_r(&seed) % ARRAY_SIZE(frames);
		struct sample sample = { .labels =
						 LABELS(profile, [LABEL_PID] = 1,
							[LABEL_COMM] = random_name(profile, &seed)),
					 .value = 1 + rand_r(&seed) % 1000 };

		for (size_t i = 0; i < depth; i++)
			frames[i] = random_frame(profile, &seed);
		sample.stack = profile_add_stack(profile, frames, depth);
		profile_add_sample(profile, &sample);
	}
	return profile;
}

Test(text_read, random_profiles_survive_a_round_trip_through_both_formats)
{
	for (unsigned int seed = 1; seed <= 500; seed++) {
		struct profile *profile = random_profile(seed);
		char *bpftrace =
			fixture_write("bpftrace", NULL, profile, (struct format_options){ 0 });
		char *folded = fixture_write("folded", NULL, profile, (struct format_options){ 0 });
		struct profile *again = fixture_read(bpftrace, PROFILE_CPU);

		cr_assert_eq(profile_total(again), profile_total(profile), "seed %u", seed);
		expect_text("bpftrace", again, bpftrace);
		expect_folded(folded, folded);
		profile_free(again);
		profile_free(profile);
		free(bpftrace);
		free(folded);
	}
}
