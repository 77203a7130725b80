#include <criterion/criterion.h>

#include "agent/pacing.h"
#include "base/clock.h"

#define NOW HOUR

/* After records that filled this share of a buffer in 10 ms. */
static uint64_t pause_after(struct pacing *pacing, uint64_t now, double fill)
{
	pacing_pause(pacing, now, fill, 10 * MILLISECOND);
	pacing_end_round(pacing, now, false);
	return pacing_plan(pacing, now).deadline - now;
}

Test(pacing, a_pause_keeps_to_the_stated_lag)
{
	struct pacing pacing;

	pacing_init(&pacing, SECOND / 25, 2);
	cr_assert_eq(pause_after(&pacing, NOW, 0), 40 * MILLISECOND);
	pacing_init(&pacing, SECOND / 26, 2);
	cr_assert_eq(pause_after(&pacing, NOW, 0), 20 * MILLISECOND);
	pacing_note_replaced_code(&pacing, NOW);
	cr_assert_eq(pause_after(&pacing, NOW + SECOND - 1, 0), MILLISECOND);
	cr_assert_eq(pause_after(&pacing, NOW + SECOND, 0), 20 * MILLISECOND);
}

Test(pacing, a_pause_ends_before_a_buffer_fills)
{
	struct pacing pacing;

	pacing_init(&pacing, 0, 2);
	cr_assert_eq(pause_after(&pacing, NOW, 0.5), 5 * MILLISECOND);
}

Test(pacing, at_a_low_rate_the_ring_waits_only_while_new_code_keeps_coming)
{
	struct pacing pacing;

	pacing_init(&pacing, SECOND / 19, 2);
	pause_after(&pacing, NOW, 0);
	cr_assert(pacing_plan(&pacing, NOW).on_ring);
	pacing_note_new_code(&pacing);
	cr_assert_not(pacing_plan(&pacing, NOW).on_ring);
	pause_after(&pacing, NOW + SECOND, 0);
	cr_assert(pacing_plan(&pacing, NOW + SECOND).on_ring);
}

Test(pacing, only_records_that_were_left_set_a_deadline_after_the_pause)
{
	struct pacing pacing;
	struct wake_plan plan;

	pacing_init(&pacing, SECOND / 99, 2);
	pause_after(&pacing, NOW, 0);
	plan = pacing_plan(&pacing, NOW);
	cr_assert(plan.on_ring && !plan.on_sideband);
	plan = pacing_plan(&pacing, NOW + SECOND);
	cr_assert(plan.on_ring && plan.on_sideband && plan.deadline == NEVER);
	pacing_end_round(&pacing, NOW + SECOND, true);
	cr_assert_eq(pacing_plan(&pacing, NOW + SECOND).deadline, NOW + SECOND + MILLISECOND);
}
