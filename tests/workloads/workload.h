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

/* Repeats a statement until this thread has used that many more seconds of CPU. */
#define FOR_CPU_SECONDS(seconds)                                             \
	for (double until = seconds_of(CLOCK_THREAD_CPUTIME_ID) + (seconds); \
	     seconds_of(CLOCK_THREAD_CPUTIME_ID) < until;)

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
