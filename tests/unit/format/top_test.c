#include "tests/unit/format_fixture.h"

Test(top, recursion_counts_once_and_a_comm_is_no_function)
{
	struct profile *profile = fixture_read(
		"f;main;f;f 6\nf;main;f;entry_SYSCALL_64;read\x1b 3\nf;main 1\n", PROFILE_CPU);

	expect_text("top", profile,
		    "10 samples\n\n"
		    " SELF%  SELF   TOTAL%  TOTAL  KIND    FUNCTION\n"
		    "60.00%     6   90.00%      9  -       f\n"
		    "30.00%     3   30.00%      3  kernel  read?\n"
		    "10.00%     1  100.00%     10  -       main\n"
		    " 0.00%     0  100.00%     10  root    f\n"
		    " 0.00%     0   30.00%      3  kernel  entry_SYSCALL_64\n");
	profile_free(profile);
}

Test(top, by_splits_functions_and_waits_are_in_milliseconds)
{
	struct profile *profile =
		fixture_read("a;sleep@x.c:3 1500\nb;sleep@x.c:3 500\n", PROFILE_OFFCPU);

	setenv("TZ", "CET-1", 1);
	profile_set_info(profile, &(struct profile_info){ .mode = PROFILE_OFFCPU,
							  .start = 1798000000000000000,
							  .duration = 60000000000,
							  .host = fixture_string(profile, "db1") });
	expect_text("top", profile,
		    "2.000ms off CPU on db1, 2026-12-23 05:26:40 to 05:27:40 CET\n\n"
		    " SELF%     SELF  TOTAL%    TOTAL  KIND  COMM  FUNCTION\n"
		    "75.00%  1.500ms  75.00%  1.500ms  -     a     sleep@x.c:3\n"
		    "25.00%  0.500ms  25.00%  0.500ms  -     b     sleep@x.c:3\n"
		    " 0.00%  0.000ms  75.00%  1.500ms  root  a     a\n"
		    " 0.00%  0.000ms  25.00%  0.500ms  root  b     b\n",
		    .by = GROUP_COMM);
	profile_free(profile);
}

Test(top, a_diff_compares_shares_rather_than_counts)
{
	struct profile *before = fixture_read("a;same 5\na;less 4\na;gone 1\n", PROFILE_CPU);
	struct profile *after = fixture_read("a;same 50\na;less 10\na;new 40\n", PROFILE_CPU);

	expect_diff("top", before, after,
		    "Before: 10 samples\nAfter:  100 samples\n\n"
		    "SELF+/-  BEFORE   AFTER  TOTAL+/-   BEFORE    AFTER  KIND  FUNCTION\n"
		    "+40.00%   0.00%  40.00%   +40.00%    0.00%   40.00%  -     new\n"
		    "-30.00%  40.00%  10.00%   -30.00%   40.00%   10.00%  -     less\n"
		    "-10.00%  10.00%   0.00%   -10.00%   10.00%    0.00%  -     gone\n"
		    " +0.00%  50.00%  50.00%    +0.00%   50.00%   50.00%  -     same\n"
		    " +0.00%   0.00%   0.00%    +0.00%  100.00%  100.00%  root  a\n");
	profile_free(before);
	profile_free(after);
}

/* Text holds no counts of waits, so each sample is given four. */
static struct profile *lock_profile(void)
{
	struct profile *profile = fixture_read(
		"a;idle;pthread_cond_wait;[lock ready] 9000000\n"
		"a;put@q.c:7;pthread_mutex_lock;entry_SYSCALL_64;schedule;[lock queue] 3000\n"
		"b;get@q.c:9;pthread_mutex_lock;[lock queue] 1000\n"
		"b;get@q.c:9;pthread_mutex_lock;[lock pool+40] 200\n",
		PROFILE_LOCK);
	size_t count;

	profile_samples(profile, &count);
	for (size_t i = 0; i < count; i++) {
		struct sample sample = profile_samples(profile, &count)[i];

		sample.value = 0;
		sample.waits = 4;
		profile_add_sample(profile, &sample);
	}
	return profile;
}

#define LOCK_CAPTION "9004.200ms of futex waits\n\n"
#define IDLE_TITLE "\nCondition variables and joins, which are mostly idling:\n"

Test(top, contended_mutexes_stand_above_idle_waits)
{
	struct profile *profile = lock_profile();

	expect_text("top", profile,
		    LOCK_CAPTION
		    "OBJECT   KIND     SITE            TOTAL  WAITS        MEAN\n"
		    "queue    mutex    put@q.c:7     3.000ms      4     0.750ms\n"
		    "queue    mutex    get@q.c:9     1.000ms      4     0.250ms\n"
		    "pool+40  mutex    get@q.c:9     0.200ms      4     0.050ms\n" IDLE_TITLE
		    "ready    condvar  idle       9000.000ms      4  2250.000ms\n");
	profile_free(profile);
}

Test(top, lock_rows_merge_by_object_or_by_site)
{
	struct profile *profile = lock_profile();

	expect_text("top", profile,
		    LOCK_CAPTION
		    "OBJECT   KIND     SITE            TOTAL  WAITS        MEAN\n"
		    "queue    mutex    [2 sites]     4.000ms      8     0.500ms\n"
		    "pool+40  mutex    get@q.c:9     0.200ms      4     0.050ms\n" IDLE_TITLE
		    "ready    condvar  idle       9000.000ms      4  2250.000ms\n",
		    .by = GROUP_OBJECT);
	expect_text("top", profile,
		    LOCK_CAPTION
		    "OBJECT       KIND     SITE            TOTAL  WAITS        MEAN\n"
		    "queue        mutex    put@q.c:7     3.000ms      4     0.750ms\n"
		    "[2 objects]  mutex    get@q.c:9     1.200ms      8     0.150ms\n" IDLE_TITLE
		    "ready        condvar  idle       9000.000ms      4  2250.000ms\n",
		    .by = GROUP_SITE);
	profile_free(profile);
}

Test(top, waits_with_no_object_or_site_stay_in_the_lock_table)
{
	struct profile *profile = fixture_read("a;[lost] 2000\na 1000\n", PROFILE_LOCK);

	expect_text("top", profile,
		    "3.000ms of futex waits\n\n"
		    "OBJECT     KIND   SITE         TOTAL  WAITS  MEAN\n"
		    "\nSemaphores and other futexes, which may be contention or idling:\n"
		    "[lost]     futex  [unknown]  2.000ms      -     -\n"
		    "[unknown]  futex  [unknown]  1.000ms      -     -\n");
	profile_free(profile);
}
