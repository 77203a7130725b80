#include <errno.h>
#include <signal.h>
#include <sys/resource.h>

#include "format/pprof/pprof.h"
#include "tests/unit/store/history_fixture.h"

TestSuite(store, .init = set_up, .fini = tear_down);

Test(store, a_query_gives_the_sum_of_all_that_was_stored_in_a_segment_an_hour)
{
	uint64_t start, end;

	restart(0, 0);
	cr_expect_eq(store_scan_span("a/history", PROFILE_CPU, &start, &end), -ENODATA);
	for (size_t i = 0; i < 15; i++)
		cr_assert_gt(append(NOON + i * 10 * MINUTE, i % 5 * 20), 0);
	cr_expect_eq(list_segments(), 3);
	expect_history(stored);
	cr_assert_eq(store_scan_span("a/history", PROFILE_CPU, &start, &end), 0);
	cr_expect(start == NOON && end == NOON + 140 * MINUTE + STEP);
	cr_expect_eq(logged(""), 0);
}

Test(store, ranges_that_touch_share_no_interval_and_miss_none)
{
	restart(0, 0);
	for (size_t i = 0; i < 4; i++)
		append(NOON - 23 * SECOND + i * STEP, 1);
	for (uint64_t cut = NOON - 30 * SECOND; cut < NOON + 30 * SECOND; cut += SECOND / 2)
		cr_assert_eq(intervals_between(0, cut) + intervals_between(cut, NEVER), 4);
	cr_expect_eq(intervals_between(NOON + 2 * SECOND, NOON + 2 * SECOND + 1), 1);
}

Test(store, a_filter_applies_to_the_profile_and_the_timeline_alike)
{
	struct filter filter = { .by[LABEL_PID] = { .numbers = &(uint32_t){ 2000000 },
						    .count = 1 } };
	struct profile *expected = profile_new(PROFILE_CPU);
	struct store_result result;
	uint64_t total = 0;

	restart(0, 0);
	for (size_t i = 0; i < 4; i++)
		append(NOON + i * HOUR / 2, 50);
	cr_assert(!filter_set_pattern(&filter, FILTER_GREP, "^main") &&
		  !profile_merge(expected, stored, &filter));
	cr_assert(profile_total(expected) && profile_total(expected) < profile_total(stored));
	result = query(0, NEVER, &filter);
	cr_expect(profiles_equal(result.profile, expected));
	array_for_each(point, &result.timeline)
		total += point->value;
	cr_expect_eq(total, profile_total(expected));
	store_result_free(&result);
	profile_free(expected);
	filter_free(&filter);
}

#define INTERVALS 4

/* A closed segment: where each interval ends, and the sum of those up to there. */
struct known_segment {
	struct buffer bytes;
	size_t ends[INTERVALS + 1];
	struct profile *sums[INTERVALS + 1];
};

static void make_known_segment(struct known_segment *known)
{
	*known = (struct known_segment){};
	restart(0, 0);
	for (size_t i = 0; i <= INTERVALS; i++) {
		known->ends[i] =
			i ? known->ends[i - 1] + append(NOON + i * STEP, i == 3 ? 0 : 2) : 0;
		known->sums[i] = profile_new(PROFILE_CPU);
		cr_assert_eq(profile_merge(known->sums[i], stored, NULL), 0);
	}
	restart(0, 0);
	cr_assert_eq(file_read(segment_path(0), MIB, &known->bytes), 0);
	cr_assert_eq(known->bytes.size, known->ends[INTERVALS]);
}

static void free_known_segment(struct known_segment *known)
{
	for (size_t i = 0; i <= INTERVALS; i++)
		profile_free(known->sums[i]);
	buffer_free(&known->bytes);
}

Test(store, a_segment_cut_at_any_byte_gives_exactly_its_whole_intervals)
{
	struct known_segment known;
	size_t whole = INTERVALS;

	make_known_segment(&known);
	for (size_t size = known.bytes.size + 1; size--;) {
		struct profile *file;

		whole -= size < known.ends[whole];
		cr_assert_eq(truncate(segment_path(0), (off_t)size), 0);
		expect_history(known.sums[whole]);
		cr_assert_eq(logged("torn"), size != known.ends[whole], "%zu bytes", size);
		if (!whole)
			continue;
		cr_assert_eq(pprof_read(known.bytes.data, size, "file", &file), 0);
		cr_assert(profiles_equal(file, known.sums[whole]));
		cr_assert_eq(logged("torn"), size != known.ends[whole]);
		profile_free(file);
	}
	free_known_segment(&known);
}

Test(store, a_changed_byte_costs_the_intervals_from_there_on_and_never_changes_one)
{
	struct known_segment known;
	size_t whole = 0;
	int fd;

	make_known_segment(&known);
	fd = open(segment_path(0), O_WRONLY);
	for (size_t at = 0; at < known.bytes.size; at++) {
		char changed = (char)(known.bytes.data[at] ^ 0x5a);
		bool noticed;

		whole += at == known.ends[whole + 1];
		cr_assert_eq(pwrite(fd, &changed, 1, (off_t)at), 1);
		/* Some bytes of gzip's header mean nothing. */
		noticed = intervals_between(0, NEVER) < INTERVALS;
		expect_history(known.sums[noticed ? whole : INTERVALS]);
		cr_assert_eq(logged("before that"), noticed ? 2 : 0, "byte %zu", at);
		cr_assert_eq(pwrite(fd, known.bytes.data + at, 1, (off_t)at), 1);
	}
	close(fd);
	free_known_segment(&known);
}

/* Its strings would get other indexes, and no ids clash if the first segment is empty. */
Test(store, a_segment_joined_to_another_is_not_read_as_its_rest)
{
	struct buffer joined = {};
	struct profile *file;
	char warning[128];

	for (size_t i = 0; i < 2; i++) {
		(void)snprintf(
			warning, sizeof(warning),
			"joined to another profile at byte %zu: only the intervals before that",
			joined.size);
		restart(0, 0);
		append(NOON + i * STEP, i * 5);
		cr_assert_eq(file_read(segment_path(i), MIB, &joined), 0);
	}
	cr_assert_eq(pprof_read(joined.data, joined.size, "file", &file), 0);
	cr_expect_eq(profile_total(file), 0);
	cr_expect_eq(logged(warning), 1);
	profile_free(file);
	buffer_free(&joined);
}

Test(store, half_an_interval_is_no_damage_while_its_writer_lives_and_a_restart_leaves_it_alone)
{
	struct stat before, after;

	restart(0, 0);
	append(NOON, 5);
	append_to_file(segment_path(0), "\x1f\x8b\x08", 3);
	expect_history(stored);
	cr_expect_eq(logged(""), 0);
	cr_assert_eq(stat(segment_path(0), &before), 0);
	restart(0, 0);
	append(NOON + STEP, 5);
	expect_history(stored);
	cr_expect_eq(logged("torn"), 1);
	cr_expect(!stat(segment_path(0), &after) && after.st_size == before.st_size);
}

Test(store, a_clock_that_steps_either_way_loses_nothing)
{
	static const uint64_t starts[] = { NOON + MINUTE, NOON, NOON + 400 * DAY, DAY, NOON };

	restart(7 * DAY, 0);
	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		append(starts[i], 5);
	expect_history(stored);
	cr_expect_eq(intervals_between(NOON, NOON + STEP), 2);
}

Test(store, a_failed_write_leaves_no_damage_is_told_once_and_passes)
{
	struct rlimit limit;
	rlim_t unlimited;

	restart(0, 0);
	cr_assert(!getrlimit(RLIMIT_FSIZE, &limit) && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
	unlimited = limit.rlim_cur;
	limit.rlim_cur = append(NOON, 10) + 100;
	cr_assert_eq(setrlimit(RLIMIT_FSIZE, &limit), 0);
	for (size_t i = 1; i < 4; i++)
		cr_expect_eq(append(NOON + i * STEP, 200), -EFBIG);
	limit.rlim_cur = unlimited;
	cr_assert_eq(setrlimit(RLIMIT_FSIZE, &limit), 0);
	cr_expect_eq(logged("cannot store"), 1);
	cr_expect_gt(append(NOON + 4 * STEP, 200), 0);
	cr_expect_eq(logged("dropped: 3"), 1);
	restart(0, 0);
	expect_history(stored);
	cr_expect_eq(logged(""), 0);
	cr_expect(list_segments() == 2 && listed.segments.items[1].sequence == 2);
}

Test(store, a_mode_has_one_writer)
{
	struct store_writer_config config = { .dir = "a/history", .mode = PROFILE_CPU };
	struct store_writer *other;

	restart(0, 0);
	cr_expect_eq(store_writer_open(&config, &other), -EBUSY);
	cr_expect_eq(logged("already writing cpu"), 1);
	config.mode = PROFILE_LOCK;
	cr_assert_eq(store_writer_open(&config, &other), 0);
	store_writer_close(other);
}

Test(store, a_history_that_is_deleted_under_its_writer_starts_again)
{
	restart(0, 0);
	append(NOON, 5);
	remove_tree("a");
	cr_expect_gt(append(NOON + STEP, 5), 0);
	cr_expect_eq(intervals_between(0, NEVER), 1);
}

Test(store, the_group_can_read_and_others_cannot_whatever_the_umask)
{
	static const mode_t masks[] = { 0, 077 };

	for (size_t i = 0; i < ARRAY_SIZE(masks); i++) {
		struct stat status;

		umask(masks[i]);
		restart(0, 0);
		append(NOON, 1);
		cr_expect(!stat("a/history", &status) && (status.st_mode & ALLPERMS) == 0750);
		cr_expect(!stat(segment_path(0), &status) && (status.st_mode & ALLPERMS) == 0640);
		remove_tree("a");
	}
}

Test(store, a_small_size_bound_holds_and_only_own_segments_are_deleted)
{
	static const char *const others[] = {
		"a/history/notes.txt",
		"a/history/cpu.pb.gz",
		"a/history/cpu-20200101T000000Z-1-00000001-1.pb.gz.kept",
		"a/history/cpu-20200101T000000Z-01-00000001-1.pb.gz",
		"a/history/lock-20200101T000000Z-1-00000001-1.pb.gz",
	};
	const char *link = "a/history/cpu-20200101T000000Z-1-00000001-1.pb.gz";
	const uint64_t bound = 8 * KIB;

	restart(DAY, bound);
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		append_to_file(others[i], "x", 1);
	cr_assert_eq(symlink("notes.txt", link), 0);
	for (size_t i = 0; i < 40; i++) {
		uint64_t total = 0;

		append(NOON + i * STEP, 3);
		list_segments();
		array_for_each(segment, &listed.segments)
			total += segment->size;
		cr_assert(total <= bound && (i < 20 || total > bound / 2));
		cr_assert_eq(intervals_between(NOON + i * STEP, NEVER), 1);
	}
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		cr_expect_eq(access(others[i], F_OK), 0, "%s", others[i]);
	cr_expect_eq(access(link, F_OK), 0);
}

Test(store, a_segment_past_the_age_bound_is_deleted_and_its_number_is_not_used_again)
{
	const char *old = "a/history/cpu-20200101T000000Z-41-00000001-1.pb.gz";

	restart(DAY, 0);
	append_to_file(old, "x", 1);
	append(clock_wall(), 1);
	cr_expect(list_segments() == 1 && listed.segments.items[0].sequence == 42);
}

Test(store, a_segment_ends_before_its_dictionary_outgrows_the_writer)
{
	struct profile *interval = random_profile(0, PROFILE_CPU, NOON, 0);
	uint32_t frames[1000];

	for (uint64_t address = 0; address < 200000;) {
		for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
			frames[i] = profile_add_frame(interval,
						      &(struct frame){ .address = ++address });
		profile_add_sample(interval,
				   &(struct sample){ .stack = profile_add_stack(interval, frames,
										ARRAY_SIZE(frames)),
						     .value = 1 });
	}
	restart(0, 0);
	cr_assert_gt(store_writer_append(writer, interval), 0);
	append(NOON + STEP, 1);
	cr_expect_eq(list_segments(), 2);
	profile_free(interval);
}
