#include <errno.h>

#include "base/buffer.h"
#include "tests/unit/format_fixture.h"

static struct profile *profile;

static void make_profile(void)
{
	profile = profile_new(PROFILE_CPU);
	cr_assert_not_null(profile);
}

static void free_profile(void)
{
	profile_free(profile);
}

TestSuite(text_write, .init = make_profile, .fini = free_profile);

static uint32_t frame_at(const char *name, uint32_t offset)
{
	struct frame frame = { .name = fixture_string(profile, name),
			       .offset = offset,
			       .flags = FRAME_HAS_OFFSET };

	return profile_add_frame(profile, &frame);
}

static void add(const char *comm, uint32_t pid, const uint32_t *frames, size_t depth,
		uint64_t value)
{
	struct sample sample = {
		.stack = profile_add_stack(profile, frames, depth),
		.labels = LABELS(
			profile, [LABEL_PID] = pid, [LABEL_COMM] = fixture_string(profile, comm)),
		.value = value
	};

	profile_add_sample(profile, &sample);
}

Test(text_write, entries_with_the_same_text_are_merged_and_sorted_by_count)
{
	uint32_t first[] = { frame_at("work", 4), frame_at("main", 29) };
	uint32_t second[] = { frame_at("work", 8), frame_at("main", 29) };

	add("app", 1, first, 2, 5);
	add("app", 2, first, 2, 4);
	add("app", 1, second, 2, 3);
	add("app", 1, NULL, 0, 7);
	expect_text("bpftrace", profile,
		    "@[\n    work+8\n    main+29\n, app]: 3\n"
		    "@[, app]: 7\n"
		    "@[\n    work+4\n    main+29\n, app]: 9\n\n");
	expect_text("bpftrace", profile, "@[, app]: 7\n@[\n    work\n    main\n, app]: 12\n\n",
		    .no_offsets = true);
	expect_text("folded", profile, "app 7\napp;main;work 12\n");
}

Test(text_write, an_empty_interval_is_a_blank_line_or_nothing)
{
	expect_text("bpftrace", profile, "\n");
	expect_text("folded", profile, "");
}

Test(text_write, names_and_comms_are_escaped_alike)
{
	static const char *const cases[][2] = {
		{ "a;b", "a:b" },
		{ "a\nb\r\t\x1b\x7f\xc2\x85", "a?b?????" },
		{ "caf\xc3\xa9 \xff\xc3", "caf\xc3\xa9 ??" },
		{ "", "?" },
		{ "  ", "?" },
		{ "x]: 7 y", "x]:_7 y" },
		{ "x]; 7y", "x]:_7y" },
		{ "x]: y", "x]: y" },
		{ "Worker 1", "Worker_1" },
		{ "v 1.25", "v_1.25" },
		{ "v 1.", "v_1." },
		{ "v\xc2\xa0"
		  "1",
		  "v_1" },
		{ "1 2 3", "1 2_3" },
		{ "v 1.2.3", "v 1.2.3" },
		{ "7", "7" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		uint32_t frame = frame_at(cases[i][0], 2);
		const char *name = cases[i][1];
		struct buffer bpftrace = { 0 }, folded = { 0 };

		add(cases[i][0], 1, &frame, 1, 3);
		buffer_printf(&bpftrace, "@[\n    %s+2\n, %s]: 3\n\n", name, name);
		buffer_printf(&folded, "%s;%s 3\n", name, name);
		expect_text("bpftrace", profile, bpftrace.data);
		expect_text("folded", profile, folded.data);
		buffer_free(&bpftrace);
		buffer_free(&folded);
		free_profile();
		make_profile();
	}
}

Test(text_write, names_that_escape_to_the_same_text_are_merged)
{
	uint32_t frames[] = { frame_at("a;b", 0), frame_at("a:b", 0) };

	add("x\n", 1, &frames[0], 1, 1);
	add("x\t", 1, &frames[1], 1, 2);
	expect_text("folded", profile, "x?;a:b 3\n");
}

Test(text_write, lines_and_inlined_frames_are_spelled_and_escaped_as_a_whole)
{
	struct frame digit = { .name = fixture_string(profile, "7"), .flags = FRAME_INLINED };
	struct frame inner = { .name = fixture_string(profile, "min"),
			       .source = fixture_string(profile, "a;b]: 1.h"),
			       .line = 7,
			       .flags = FRAME_INLINED };
	struct frame outer = { .name = fixture_string(profile, "main"),
			       .offset = 23,
			       .source = fixture_string(profile, "src/a.c"),
			       .line = 41,
			       .flags = FRAME_HAS_OFFSET };
	uint32_t frames[] = { profile_add_frame(profile, &digit),
			      profile_add_frame(profile, &inner),
			      profile_add_frame(profile, &outer) };

	add("app", 1, frames, 3, 1);
	expect_text("bpftrace", profile,
		    "@[\n    [inlined]_7\n    [inlined] min@a:b]:_1.h:7\n    main+23@src/a.c:41\n"
		    ", app]: 1\n\n");
	expect_text("folded", profile,
		    "app;main@src/a.c:41;[inlined] min@a:b]:_1.h:7;[inlined]_7 1\n");
}

Test(text_write, by_chooses_the_root_frame)
{
	struct sample sample = {
		.labels = LABELS(
			profile, [LABEL_PID] = 812, [LABEL_COMM] = fixture_string(profile, "nginx"),
			[LABEL_UNIT] = fixture_string(profile, "nginx.service"),
			[LABEL_CONTAINER] = fixture_string(profile, "0123456789abcdef")),
		.value = 2
	};

	profile_add_sample(profile, &sample);
	add("sh", 9, NULL, 0, 1);
	expect_text("folded", profile, "nginx 2\nsh 1\n", .by = GROUP_COMM);
	expect_text("folded", profile, "nginx-812 2\nsh-9 1\n", .by = GROUP_PID);
	expect_text("folded", profile, "[none] 1\nnginx.service 2\n", .by = GROUP_UNIT);
	expect_text("folded", profile, "0123456789ab 2\n[none] 1\n", .by = GROUP_CONTAINER);
}

Test(text_write, a_foreign_stack_with_no_comm_gets_a_root_frame_only_on_request)
{
	uint32_t frame = frame_at("main", 1), lost = frame_at(PROFILE_LOST, 0);

	add("", 0, &frame, 1, 1);
	expect_text("bpftrace", profile, "@[\n    main+1\n]: 1\n\n");
	expect_text("folded", profile, "[none];main 1\n", .by = GROUP_COMM);
	add("", 0, &lost, 1, 2);
	expect_text("folded", profile, "[none];[lost] 2\nmain 1\n");
}

Test(text_write, a_folded_diff_has_both_counts_of_every_stack)
{
	struct profile *before = fixture_read("app;gone 2\napp;kept 3\n", PROFILE_CPU);
	struct profile *after =
		fixture_read("@[\n kept+4\n, app]: 5\n@[\n new\n, app]: 1\n", PROFILE_CPU);

	expect_diff("folded", before, after, "app;gone 2 0\napp;kept 3 5\napp;new 0 1\n");
	profile_free(before);
	profile_free(after);
}

Test(text_write, every_format_reports_a_full_disk)
{
	const struct format_options options = { 0 };
	const struct format *format;

	add("app", 1, NULL, 0, 1);
	for (size_t i = 0; (format = format_at(i)); i++) {
		FILE *out = fopen("/dev/full", "w");

		cr_assert_not_null(out);
		setbuf(out, NULL);
		cr_expect_eq(format->write(out, profile, &options), -ENOSPC, "%s", format->name);
		fclose(out);
	}
}

Test(text_write, endings_choose_formats)
{
	cr_expect_eq(format_at(0), format_by_name("bpftrace"));
	cr_expect_str_eq(format_by_ending("a.folded")->name, "folded");
	cr_expect_str_eq(format_by_ending("a.pb.gz")->name, "pprof");
	cr_expect_str_eq(format_by_ending("a.pprof")->name, "pprof");
	cr_expect_str_eq(format_by_ending("a.html")->name, "html");
	cr_expect_null(format_by_ending("a.html.txt"));
}
