#include "profile/timed_samples.h"

#include <criterion/criterion.h>

#include "base/clock.h"

#define START (1798200000 * SECOND)
#define INTERVALS 20000
#define STACKS 50
#define MOST_PAIRS 20000

/* Interval n has n + 1 samples of each stack. */
static void fill(struct timed_samples *timed, struct profile *sum)
{
	for (uint64_t n = 0; n < INTERVALS; n++) {
		struct profile_info info = { .start = START + n * SECOND,
					     .duration = SECOND,
					     .period = MILLISECOND };

		for (uint32_t i = 0; i < STACKS; i++) {
			uint32_t frame = profile_add_frame(sum, &(struct frame){ .offset = i });

			profile_add_sample(
				sum, &(struct sample){ .stack = profile_add_stack(sum, &frame, 1),
						       .value = n + 1 });
		}
		cr_assert_eq(timed_samples_end_interval(timed, &info), 0);
		cr_assert_leq(timed->stacks.count, MOST_PAIRS);
	}
}

static void expect_right_sums(const struct time_slices *slices, uint64_t per_key)
{
	uint64_t first = 0;

	array_for_each(slice, &slices->all) {
		uint64_t end = (slice->end - START) / SECOND, keys = 0;

		cr_assert_eq(slice->start, START + first * SECOND);
		cr_assert_eq(slice->recorded, slice->end - slice->start);
		time_slice_for_each(pair, slice) {
			cr_assert_eq(pair.value, per_key * (end - first) * (end + first + 1) / 2);
			keys++;
		}
		cr_assert_eq(keys * per_key, STACKS);
		first = end;
	}
	cr_assert_eq(first, INTERVALS);
}

Test(timed_samples, a_long_run_keeps_to_its_bound_and_to_its_cuts_and_loses_no_sample)
{
	const uint64_t cuts[] = { START + 1234 * SECOND, START + 1235 * SECOND };
	struct timed_samples timed = { .stacks.cuts = { cuts, ARRAY_SIZE(cuts) } };
	struct profile *sum = profile_new(PROFILE_CPU);
	size_t place;

	timed_samples_watch(&timed, sum, MOST_PAIRS);
	fill(&timed, sum);
	expect_right_sums(&timed.stacks, 1);
	expect_right_sums(&timed.loads, STACKS);
	cr_expect_gt(timed.loads.all.count, timed.stacks.all.count);
	place = array_count_while(slice, &timed.stacks.all, slice->start < cuts[0]);
	cr_expect_eq(timed.stacks.all.items[place].start, cuts[0]);
	cr_expect_eq(timed.stacks.all.items[place].end, cuts[1]);
	timed_samples_free(&timed);
	profile_free(sum);
}
