/* What the workloads share. They run for CPU time, so a busy machine changes no sample count. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* A function that keeps its name and its frame. */
#ifdef __clang__
#define FRAME __attribute__((noinline, used))
#else
#define FRAME __attribute__((noipa, used))
#endif

#define INLINE static inline __attribute__((always_inline))

INLINE double seconds_of(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Burns CPU in the calling function itself. */
INLINE void spin(long rounds)
{
	for (long i = 0; i < rounds; i++)
		__asm__ volatile("");
}

/*
 * When a virtual machine is paused, the thread that was running is charged for that time, in which
 * no timer fires. So no round of work counts for more than this.
 */
#define LONGEST_ROUND 0.05

static double paused_seconds;

struct stint {
	double to_go, round_began;
};

/* Ends a round and begins the next. Returns whether there is time for that. */
INLINE int next_round(struct stint *stint)
{
	double length = seconds_of(CLOCK_THREAD_CPUTIME_ID) - stint->round_began;
	double counted = length < LONGEST_ROUND ? length : LONGEST_ROUND;

	if (counted < length)
		paused_seconds += length - counted;
	stint->round_began += length;
	stint->to_go -= counted;
	return stint->to_go > 0;
}

/* Repeats a statement until this thread has used that many more seconds of CPU. */
#define FOR_CPU_SECONDS(seconds)                                                      \
	for (struct stint stint = { (seconds), seconds_of(CLOCK_THREAD_CPUTIME_ID) }; \
	     next_round(&stint);)

/* The CPU time of the whole process. */
INLINE double unpaused_seconds(void)
{
	return seconds_of(CLOCK_PROCESS_CPUTIME_ID) - paused_seconds;
}

INLINE void spin_for(double seconds)
{
	FOR_CPU_SECONDS(seconds)
		spin(500000);
}

INLINE double number_argument(int argc, char **argv, int index, double otherwise)
{
	return index < argc ? strtod(argv[index], NULL) : otherwise;
}

/* Prints a line for the test, and waits for a line back, or for the end of the input. */
INLINE void rendezvous(const char *line)
{
	int character;

	if (puts(line) < 0 || fflush(stdout))
		exit(1);
	do
		character = getchar();
	while (character != '\n' && character != EOF);
}
