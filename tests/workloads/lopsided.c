/*
 * lopsided SECONDS: does the same work under 1,000 large frames and under none, in turns. Prints
 * the CPU time that it took under them, and in all.
 */
#include "workload.h"

#define ROUNDS 5000000

FRAME void far_down(void)
{
	spin(ROUNDS);
}

FRAME void near_the_top(void)
{
	spin(ROUNDS);
}

// NOLINTNEXTLINE(misc-no-recursion)
FRAME double descend(int frames)
{
	volatile char ballast[1024];
	double start;

	ballast[0] = 0;
	if (frames)
		return descend(frames - 1) + ballast[0];
	start = seconds_of(CLOCK_THREAD_CPUTIME_ID);
	far_down();
	return seconds_of(CLOCK_THREAD_CPUTIME_ID) - start;
}

int main(int argc, char **argv)
{
	double deep = 0;

	while (seconds_of(CLOCK_THREAD_CPUTIME_ID) < number_argument(argc, argv, 1, 1)) {
		deep += descend(1000);
		near_the_top();
	}
	printf("deep %f cpu %f\n", deep, seconds_of(CLOCK_THREAD_CPUTIME_ID));
	return 0;
}
