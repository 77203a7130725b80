#include "store/summary.h"

#include "store/summarizer.h"
#include "tests/unit/store/history_fixture.h"

TestSuite(summary, .init = set_up, .fini = tear_down);

static const char *file_path(size_t index, enum segment_file file)
{
	static char path[PATH_MAX];

	cr_assert_gt(list_segments(), index);
	(void)snprintf(path, sizeof(path), "a/history/%s",
		       segment_file_name(&listed.segments.items[index], file).text);
	return path;
}

static struct store_result functions_between(uint64_t since, uint64_t until)
{
	struct store_query asked = { "a/history", PROFILE_CPU, since, until,
				     .detail = DETAIL_FUNCTIONS };
	struct store_result result;

	cr_assert_eq(store_query_run(&asked, &result), 0);
	return result;
}

static void expect_functions(const struct store_result *expected)
{
	struct store_result result = functions_between(0, NEVER);

	cr_assert(profiles_equal(result.profile, expected->profile));
	cr_assert_eq(result.timeline.count, expected->timeline.count);
	cr_assert_arr_eq(result.timeline.items, expected->timeline.items,
			 result.timeline.count * sizeof(struct timeline_point));
	store_result_free(&result);
}

/* Gives what the segment itself answers, as it has no summary while it grows. */
static struct store_result write_segment(size_t intervals, size_t samples)
{
	struct store_result result;

	restart(0, 0);
	for (size_t i = 0; i < intervals; i++)
		append(NOON + i * STEP, i == 1 ? 0 : samples);
	result = functions_between(0, NEVER);
	cr_assert_neq(access(file_path(0, SEGMENT_SUMMARY), F_OK), 0);
	restart(0, 0);
	return result;
}

/* Puts the next level beside what there is, as a writer that is killed before it deletes. */
static void add_level(enum segment_file level)
{
	int dir_fd = open("a/history", O_RDONLY);
	struct summarizer summarizer;

	list_segments();
	cr_assert_eq(summarizer_open(&summarizer, dir_fd, "a/history", &listed,
				     listed.segments.items, level),
		     0);
	cr_assert(!summarizer_run(&summarizer) && !summarizer_commit(&summarizer, dir_fd));
	summarizer_close(&summarizer);
	close(dir_fd);
}

Test(summary, it_answers_as_its_segment_does_and_in_its_place)
{
	struct store_result expected = write_segment(40, 200);
	struct stat status;

	expect_functions(&expected);
	/* Only the summary can answer once the segment is zeroes of the same size and time. */
	cr_assert(!stat(segment_path(0), &status) && !truncate(segment_path(0), 0) &&
		  !truncate(segment_path(0), status.st_size) &&
		  !utimensat(AT_FDCWD, segment_path(0),
			     (struct timespec[]){ status.st_atim, status.st_mtim }, 0));
	expect_functions(&expected);
	cr_expect_eq(logged(""), 0);
	store_result_free(&expected);
}

Test(summary, no_cut_and_no_changed_byte_changes_an_answer)
{
	struct store_result expected = write_segment(3, 2);
	struct buffer whole = {};

	expect_functions(&expected);
	cr_assert_eq(file_read(file_path(0, SEGMENT_SUMMARY), MIB, &whole), 0);
	for (size_t at = 0; at < whole.size; at++) {
		cr_assert_eq(truncate(file_path(0, SEGMENT_SUMMARY), (off_t)at), 0);
		expect_functions(&expected);
		whole.data[at] ^= 1 << at % 8;
		cr_assert_eq(truncate(file_path(0, SEGMENT_SUMMARY), 0), 0);
		append_to_file(file_path(0, SEGMENT_SUMMARY), whole.data, whole.size);
		whole.data[at] ^= 1 << at % 8;
		expect_functions(&expected);
	}
	cr_expect_eq(logged(""), 0);
	buffer_free(&whole);
	store_result_free(&expected);
}

Test(summary, one_whose_segment_was_deleted_is_not_read_and_goes_too)
{
	struct store_result result = write_segment(3, 5);
	char path[PATH_MAX];

	expect_functions(&result);
	store_result_free(&result);
	(void)snprintf(path, sizeof(path), "%s", file_path(0, SEGMENT_SUMMARY));
	cr_assert_eq(unlink(segment_path(0)), 0);
	result = functions_between(0, NEVER);
	cr_expect_eq(profile_total(result.profile), 0);
	store_result_free(&result);
	append(NOON + HOUR, 1);
	cr_expect_neq(access(path, F_OK), 0);
}

Test(summary, each_level_keeps_the_total_and_none_counts_beside_a_finer_one)
{
	struct store_result finer = write_segment(100, 100);
	uint64_t total = profile_total(finer.profile);
	off_t size = INT32_MAX;

	for (enum segment_file level = 1; level < SEGMENT_LEVELS; level++) {
		struct stat status;

		add_level(level);
		expect_functions(&finer);
		cr_assert_eq(unlink(file_path(0, level - 1)), 0);
		if (level == 1)
			expect_functions(&finer);
		store_result_free(&finer);
		finer = functions_between(0, NEVER);
		cr_expect_eq(profile_total(finer.profile), total);
		cr_expect_eq(finer.notes.coarse_level, level);
		cr_expect_eq(profile_info(finer.profile)->duration, 100 * STEP);
		cr_assert(!stat(file_path(0, level), &status) && status.st_size < size);
		size = status.st_size;
	}
	store_result_free(&finer);
}

Test(summary, a_range_within_a_coarse_step_gets_that_step)
{
	struct store_result result = write_segment(100, 5);

	store_result_free(&result);
	for (enum segment_file level = 1; level <= 2; level++) {
		add_level(level);
		cr_assert_eq(unlink(file_path(0, level - 1)), 0);
	}
	result = functions_between(NOON + 6 * MINUTE, NOON + 6 * MINUTE + STEP);
	cr_expect_eq(profile_info(result.profile)->start, NOON + 5 * MINUTE);
	cr_expect_eq(profile_info(result.profile)->duration, 5 * MINUTE);
	store_result_free(&result);
}

static void add_stack(struct summary *summary, const char *letters, uint64_t value)
{
	uint32_t frames[8];
	size_t depth = strlen(letters);

	for (size_t i = 0; i < depth; i++)
		frames[depth - 1 - i] = profile_add_frame(
			summary->profile,
			&(struct frame){
				.name = profile_add_string(summary->profile, letters + i, 1) });
	cr_assert(!array_push(&summary->samples.samples,
			      (struct sample){ profile_add_stack(summary->profile, frames, depth),
					       .value = value }) &&
		  !array_push(&summary->load.samples, (struct sample){ .value = value }));
}

static void expect_stacks(const struct summary *summary, const char *expected)
{
	struct buffer text = {};

	array_for_each(sample, &summary->samples.samples) {
		size_t depth;
		const uint32_t *frames = profile_stack(summary->profile, sample->stack, &depth);

		while (depth--)
			buffer_append_string(
				&text,
				profile_string(
					summary->profile,
					profile_frame(summary->profile, frames[depth])->name));
		buffer_append_byte(&text, ' ');
	}
	cr_expect_str_eq(text.data, expected);
	buffer_free(&text);
}

/* Of 100,000, under 5 is rare at level 3, and under 200 at level 4. */
Test(summary, a_rare_stack_keeps_its_common_callers_and_at_first_its_leaf)
{
	struct summary summary = { .profile = profile_new(PROFILE_CPU) };

	add_stack(&summary, "mab", 99888);
	add_stack(&summary, "macde", 3);
	add_stack(&summary, "macfg", 2);
	add_stack(&summary, "mhijb", 4);
	add_stack(&summary, "mk", 3);
	add_stack(&summary, "mlno", 100);
	cr_assert_eq(summary_coarsen(&summary, 3), 0);
	expect_stacks(&summary, "mab mac[coarse]e mac[coarse]g m[coarse]b mk mlno ");
	cr_assert_eq(summary_coarsen(&summary, 4), 0);
	expect_stacks(&summary, "mab ma[coarse] ma[coarse] m[coarse]b m[coarse] m[coarse] ");
	array_free(&summary.samples.samples);
	array_free(&summary.load.samples);
	profile_free(summary.profile);
}

Test(summary, a_writer_makes_the_missing_ones_and_those_of_past_days)
{
	restart(0, 0);
	for (uint64_t hour = 0; hour < 5; hour++)
		append(NOON + 12 * HOUR + hour * HOUR, 5);
	append(NOON + 36 * HOUR, 5);
	/* Each interval gives the child more time. */
	while (access(file_path(0, SEGMENT_DAY), F_OK) != 0)
		append(NOON + 36 * HOUR, 0);
	for (size_t i = 0; i < 6; i++)
		cr_expect_eq(access(file_path(i, SEGMENT_SUMMARY), F_OK), i < 5 ? 0 : -1);
	cr_expect_eq(logged(""), 0);
}

Test(summary, at_the_size_bound_the_oldest_are_coarsest_and_no_time_is_lost)
{
	const uint64_t bound = 400 * KIB;
	struct store_result result;
	struct store_state state;

	restart(0, bound);
	for (uint64_t i = 0; i < 40; i++)
		append(NOON + i * HOUR / 2, 1000);
	state = store_writer_close(writer);
	writer = NULL;
	cr_expect(state.bytes <= bound && state.coarsened && !state.deleted_by_size);
	list_segments();
	cr_expect_gt(segment_level(listed.segments.items), 2);
	for (size_t i = 1; i < listed.segments.count; i++)
		cr_expect_leq(segment_level(&listed.segments.items[i]),
			      segment_level(&listed.segments.items[i - 1]));
	result = functions_between(0, NEVER);
	cr_expect_eq(profile_total(result.profile), profile_total(stored));
	store_result_free(&result);
}
