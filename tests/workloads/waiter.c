/*
 * waiter HOW SECONDS: waits in some way for that long, then prints the seconds that it measured in
 * each of two functions.
 */
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

static double until, measured[2], work_in_turn;
static long rounds;
static int has_long_turns;
static int there[2], back[2];

/*
 * The time that this thread has had a CPU. Its CPU time leaves out what a hypervisor steals, which
 * would pass for waiting. The task clock leaves out the switches, so it suits only long turns.
 */
static double seconds_on_cpu(void)
{
	static __thread int counter;
	struct perf_event_attr task_clock = { .type = PERF_TYPE_SOFTWARE,
					      .size = sizeof(task_clock),
					      .config = PERF_COUNT_SW_TASK_CLOCK };
	unsigned long long nanoseconds;

	if (!has_long_turns)
		return seconds_of(CLOCK_THREAD_CPUTIME_ID);
	if (!counter)
		counter = (int)syscall(SYS_perf_event_open, &task_clock, 0, -1, -1, 0);
	if (read(counter, &nanoseconds, sizeof(nanoseconds)) != sizeof(nanoseconds))
		exit(1);
	return (double)nanoseconds / 1e9;
}

#define TIMED(slot, statement)                                               \
	do {                                                                 \
		double start = seconds_of(CLOCK_MONOTONIC);                  \
		double cpu = seconds_on_cpu();                               \
		statement;                                                   \
		cpu = seconds_on_cpu() - cpu;                                \
		measured[slot] += seconds_of(CLOCK_MONOTONIC) - start - cpu; \
	} while (0)

static int has_time(void)
{
	return seconds_of(CLOCK_MONOTONIC) < until;
}

FRAME void long_nap(useconds_t microseconds)
{
	TIMED(0, usleep(microseconds));
}

FRAME void short_nap(useconds_t microseconds)
{
	TIMED(1, usleep(microseconds));
}

static void nap(void)
{
	while (has_time()) {
		long_nap(30000);
		short_nap(10000);
	}
}

/* Thousands of waits a second, at one place in libc and one depth, under two callers. */
static void doze(void)
{
	while (has_time()) {
		long_nap(150);
		short_nap(1);
	}
}

static void pin(pthread_t thread, int which)
{
	cpu_set_t allowed, one;
	int cpu = -1;

	sched_getaffinity(getppid(), sizeof(allowed), &allowed);
	for (which %= CPU_COUNT(&allowed); which >= 0; which -= !!CPU_ISSET(cpu, &allowed))
		cpu++;
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	pthread_setaffinity_np(thread, sizeof(one), &one);
}

static void *move_about(void *sleeper)
{
	for (int turn = 0; has_time(); turn++) {
		pin(*(pthread_t *)sleeper, turn);
		usleep(17000);
	}
	return NULL;
}

FRAME void *compete(void *slot)
{
	pin(pthread_self(), 0);
	TIMED(slot != NULL, while (has_time()) spin(100000));
	return NULL;
}

static int pass(int from, int to)
{
	char byte;

	if (read(from, &byte, 1) != 1)
		return 0;
	if (work_in_turn)
		for (double end = seconds_of(CLOCK_MONOTONIC) + work_in_turn;
		     seconds_of(CLOCK_MONOTONIC) < end;)
			continue;
	return write(to, &byte, 1) == 1;
}

FRAME void *pong(void *unused)
{
	TIMED(1, while (pass(there[0], back[1])) continue);
	return unused;
}

FRAME void ping(void)
{
	for (; has_time(); rounds += 100)
		for (int i = 0; i < 100; i++)
			pass(back[0], there[1]);
}

FRAME void hang(void)
{
	rendezvous("hanging");
}

static pthread_t start(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, argument))
		exit(1);
	return thread;
}

/*
 * "ping-together" puts both threads on one CPU, and "ping-apart" each on its own. There they work
 * between turns, which makes the waits long enough to be measured by the task clock.
 */
static void ping_pong(const char *how)
{
	int is_apart = !strcmp(how, "ping-apart");
	pthread_t other;

	if (pipe(there) || pipe(back) || write(back[1], "", 1) != 1)
		exit(1);
	if (is_apart)
		work_in_turn = 250e-6;
	other = start(pong, NULL);
	if (is_apart || !strcmp(how, "ping-together")) {
		pin(pthread_self(), 0);
		pin(other, is_apart);
	}
	TIMED(0, ping());
	if (!strstr(how, "hang") && (close(there[1]) || pthread_join(other, NULL)))
		exit(1);
}

int main(int argc, char **argv)
{
	const char *how = argc > 1 ? argv[1] : "";
	pthread_t self = pthread_self();

	until = seconds_of(CLOCK_MONOTONIC) + number_argument(argc, argv, 2, 1);
	has_long_turns = !strcmp(how, "compete") || !strcmp(how, "ping-apart");
	if (!strcmp(how, "wander"))
		start(move_about, &self);
	if (!strcmp(how, "nap") || !strcmp(how, "wander"))
		nap();
	if (!strcmp(how, "doze"))
		doze();
	if (!strcmp(how, "compete")) {
		start(compete, &self);
		compete(NULL);
	}
	if (strstr(how, "ping"))
		ping_pong(how);
	if (strstr(how, "hang"))
		hang();
	printf("measured %f %f rounds %ld\n", measured[0], measured[1], rounds);
	return 0;
}
