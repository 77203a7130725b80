// late SECONDS: burns CPU where names and lines depend on telling a return address from any other.
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>

static volatile long sink;

static inline __attribute__((always_inline)) void add_up(int rounds)
{
	for (int i = 0; i < rounds; i++) {
		sink = sink + i;
		sink = sink ^ 5;
	}
}

namespace shop {
__attribute__((noinline)) void total(int rounds)
{
	add_up(rounds);
}
}

static void on_alarm(int)
{
	shop::total(200000);
	sink = 0;
}

__attribute__((noinline, noreturn)) static void serve(double seconds)
{
	while (clock() < seconds * CLOCKS_PER_SEC)
		shop::total(1000000);
	exit(0);
}

// Its last instruction is a call, which returns to the start of the next function.
__attribute__((noinline)) void start(double seconds)
{
	serve(seconds);
}

int main(int, char **argv)
{
	struct itimerval timer = { { 0, 5000 }, { 0, 5000 } };

	signal(SIGALRM, on_alarm);
	setitimer(ITIMER_REAL, &timer, NULL);
	start(atof(argv[1]));
}
