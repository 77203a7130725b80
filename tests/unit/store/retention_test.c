#include "store/retention.h"

#include <criterion/criterion.h>

#include "base/clock.h"
#include "base/macros.h"

#define NOON (1798200000 * SECOND)
#define YEAR (365 * DAY)

/* Three segments of an hour and 100 bytes each, as if by one boot with a steady clock. */
static struct segment segments[3];

static void fill_segments(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(segments); i++)
		segments[i] = (struct segment){
			.sequence = i + 1,
			.start = { NOON + i * HOUR, (i + 1) * HOUR, 1 },
			.modified = NOON + (i + 1) * HOUR,
			.size = 100,
		};
}

TestSuite(retention, .init = fill_segments);

/* The sequence numbers of those to delete, as digits. */
static uint64_t deleted(const struct retention *retention, struct moment now)
{
	struct segment_list list = {};
	uint64_t digits = 0;

	for (size_t i = 0; i < ARRAY_SIZE(segments); i++)
		cr_assert_eq(array_push(&list.segments, segments[i]), 0);
	retention_judge(retention, &now, &list);
	array_for_each(segment, &list.segments)
		if (segment->verdict != SEGMENT_KEEP)
			digits = digits * 10 + segment->sequence;
	array_free(&list.segments);
	return digits;
}

static uint64_t expired(uint64_t age, uint64_t size, struct moment opened, struct moment now)
{
	return deleted(
		&(struct retention){ .bounds = { .age = age, .size = size }, .opened = opened },
		now);
}

static const struct moment steady = { NOON + 3 * HOUR, 4 * HOUR, 1 };

Test(retention, a_segment_goes_once_its_end_is_older_than_the_bound)
{
	cr_expect_eq(expired(0, 0, steady, steady), 0);
	cr_expect_eq(expired(121 * MINUTE, 0, steady, steady), 0);
	cr_expect_eq(expired(119 * MINUTE, 0, steady, steady), 1);
	cr_expect_eq(expired(1, 0, steady, steady), 12);
}

Test(retention, the_oldest_go_until_the_rest_fit_but_never_the_newest)
{
	cr_expect_eq(expired(0, 300, steady, steady), 0);
	cr_expect_eq(expired(0, 299, steady, steady), 1);
	cr_expect_eq(expired(0, 1, steady, steady), 12);
}

Test(retention, a_bound_that_spares_earlier_runs_neither_counts_nor_deletes_their_segments)
{
	struct retention retention = { { 1, 199, true, true }, steady, 0 };

	cr_expect_eq(deleted(&retention, steady), 0);
	retention.first_sequence = 2;
	cr_expect_eq(deleted(&retention, steady), 2);
	retention.bounds.age = 0;
	cr_expect_eq(deleted(&retention, steady), 2);
	retention.bounds.size = 200;
	cr_expect_eq(deleted(&retention, steady), 0);
	retention.bounds = (struct retention_bounds){ DAY, 299, true, false };
	cr_expect_eq(deleted(&retention, steady), 1);
}

Test(retention, a_step_of_the_clock_changes_nothing_within_a_boot_even_across_a_restart)
{
	struct moment ahead = { steady.wall + YEAR, steady.uptime, 1 };
	struct moment behind = { steady.wall - YEAR, steady.uptime, 1 };

	cr_expect_eq(expired(90 * MINUTE, 0, ahead, ahead), 1);
	cr_expect_eq(expired(90 * MINUTE, 0, behind, behind), 1);
}

Test(retention, segments_of_an_earlier_boot_age_by_the_wall_clock)
{
	struct moment rebooted = { steady.wall + DAY, MINUTE, 2 };

	cr_expect_eq(expired(27 * HOUR, 0, rebooted, rebooted), 0);
	cr_expect_eq(expired(25 * HOUR + 30 * MINUTE, 0, rebooted, rebooted), 1);
}

Test(retention, a_step_after_a_reboot_spares_the_earlier_boot)
{
	struct moment rebooted = { steady.wall, MINUTE, 2 };
	struct moment stepped = { steady.wall + YEAR, 2 * MINUTE, 2 };

	cr_expect_eq(expired(DAY, 0, rebooted, stepped), 0);
	segments[2].start = rebooted;
	cr_expect_eq(expired(DAY, 0, stepped, stepped), 0);
}

Test(retention, what_was_stored_before_the_clock_was_first_set_is_not_taken_for_old)
{
	struct moment rebooted = { steady.wall, MINUTE, 2 };

	segments[0].start.wall = HOUR;
	segments[0].modified = 2 * HOUR;
	cr_expect_eq(expired(DAY, 0, rebooted, rebooted), 0);
	cr_expect_eq(expired(90 * MINUTE, 0, rebooted, rebooted), 1);
}

Test(retention, a_segment_that_can_become_coarser_does_so_before_any_is_deleted)
{
	struct retention retention = { .bounds.size = 299, .opened = steady };
	struct segment_list list = { { segments, ARRAY_SIZE(segments), ARRAY_SIZE(segments) } };

	segments[0].can_coarsen = segments[1].can_coarsen = true;
	retention_judge(&retention, &steady, &list);
	cr_expect(segments[0].verdict == SEGMENT_COARSEN && segments[1].verdict == SEGMENT_KEEP);
	segments[0].files = 1U << (SEGMENT_LEVELS - 1);
	retention_judge(&retention, &steady, &list);
	cr_expect(segments[0].verdict == SEGMENT_KEEP && segments[1].verdict == SEGMENT_COARSEN);
	segments[1].files = segments[0].files;
	retention_judge(&retention, &steady, &list);
	cr_expect(segments[0].verdict == SEGMENT_PAST_SIZE && segments[1].verdict == SEGMENT_KEEP);
}
