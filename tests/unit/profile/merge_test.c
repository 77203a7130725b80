#include "profile/merge.h"

#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <errno.h>

#include "tests/unit/format_fixture.h"

static struct profile *labelled_profile(void)
{
	static const struct {
		uint32_t pid;
		const char *comm, *unit, *container, *function;
	} rows[] = {
		{ 1, "nginx", "nginx.service", "", "accept" },
		{ 2, "Worker 1", "nginx-log.service", "0123abcd", "write" },
		{ 3, "systemd-journal", "a.scope", "0124abcd", "writev" },
	};
	struct profile *profile = profile_new(PROFILE_CPU);

	for (size_t i = 0; i < sizeof(rows) / sizeof(*rows); i++) {
		struct frame frame = { .name = fixture_string(profile, rows[i].function) };
		uint32_t id = profile_add_frame(profile, &frame);
		struct sample sample = {
			.stack = profile_add_stack(profile, &id, 1),
			.labels = LABELS(profile, [LABEL_PID] = rows[i].pid,
					 [LABEL_COMM] = fixture_string(profile, rows[i].comm),
					 [LABEL_UNIT] = fixture_string(profile, rows[i].unit),
					 [LABEL_CONTAINER] =
						 fixture_string(profile, rows[i].container)),
			.value = 1 << i,
		};

		profile_add_sample(profile, &sample);
	}
	return profile;
}

/* The values are 1, 2 and 4, so their sum tells which were kept. */
static uint64_t kept(struct filter filter, const char *grep)
{
	struct profile *from = labelled_profile(), *into = profile_new(PROFILE_CPU);
	uint64_t total;

	if (grep)
		cr_assert_eq(filter_set_pattern(&filter, FILTER_GREP, grep), 0);
	cr_assert_eq(profile_merge(into, from, &filter), 0);
	total = profile_total(into);
	filter_free(&filter);
	profile_free(from);
	profile_free(into);
	return total;
}

Test(merge, a_sample_must_pass_every_part_of_the_filter)
{
	const struct filter pids = { .by[LABEL_PID] = { .numbers = (uint32_t[]){ 1, 3 },
							.count = 2 } };

	cr_expect_eq(kept((struct filter){ 0 }, NULL), 7);
	cr_expect_eq(kept(pids, NULL), 5);
	cr_expect_eq(kept(pids, "^write"), 4);
	cr_expect_eq(kept((struct filter){ 0 }, "^(accept|write)$"), 3);
	cr_expect_eq(kept((struct filter){ 0 }, "nginx"), 0);
}

Test(merge, labels_match_as_people_write_them)
{
	cr_expect_eq(kept((struct filter){ .by[LABEL_COMM].text = "Worker 1" }, NULL), 2);
	cr_expect_eq(kept((struct filter){ .by[LABEL_COMM].text = "Worker_1" }, NULL), 2);
	cr_expect_eq(kept((struct filter){ .by[LABEL_COMM].text = "systemd-journald" }, NULL), 4);
	cr_expect_eq(kept((struct filter){ .by[LABEL_COMM].text = "ngin" }, NULL), 0);
	cr_expect_eq(kept((struct filter){ .by[LABEL_COMM].text = "nginx2" }, NULL), 0);
	cr_expect_eq(kept((struct filter){ .by[LABEL_UNIT].text = "nginx" }, NULL), 1);
	cr_expect_eq(kept((struct filter){ .by[LABEL_UNIT].text = "a.scope" }, NULL), 4);
	cr_expect_eq(kept((struct filter){ .by[LABEL_CONTAINER].text = "0123" }, NULL), 2);
}

Test(merge, a_bad_expression_is_refused, .init = cr_redirect_stderr)
{
	struct filter filter = { 0 };

	cr_expect_eq(filter_set_pattern(&filter, FILTER_GREP, "f("), -EINVAL);
}

Test(merge, a_sum_spans_both_times_and_keeps_cpu_time)
{
	struct profile *into = fixture_read("a;f 1\n", PROFILE_CPU);
	struct profile *from = fixture_read("b;g 1\na;f 2\n", PROFILE_CPU);

	profile_set_info(into,
			 &(struct profile_info){ .start = 50, .duration = 10, .period = 100 });
	profile_set_info(from, &(struct profile_info){ .start = 20, .duration = 10, .period = 20 });
	cr_assert_eq(profile_merge(into, from, NULL), 0);
	expect_text("folded", into, "a;f 3\nb;g 1\n");
	cr_expect_eq(profile_info(into)->start, 20);
	cr_expect_eq(profile_info(into)->duration, 40);
	cr_expect_eq(profile_info(into)->period * profile_total(into), 100 + 3 * 20);
	profile_free(into);
	profile_free(from);
}

Test(merge, samples_are_never_added_to_microseconds)
{
	struct profile *into = profile_new(PROFILE_CPU), *from = profile_new(PROFILE_OFFCPU);

	cr_expect_eq(profile_merge(into, from, NULL), -EINVAL);
	profile_free(into);
	profile_free(from);
}
