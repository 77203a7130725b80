/*
 * swamp COUNT: after a rendezvous, waits for a moment under each of COUNT names, every one of which
 * makes a new stack. Then it takes the name "stuck", and waits for a semaphore that nobody posts.
 */
#include <semaphore.h>
#include <sys/prctl.h>

#include "workload.h"

static sem_t never;

FRAME void wait_a_moment(void)
{
	struct timespec until;

	clock_gettime(CLOCK_MONOTONIC, &until);
	until.tv_nsec += until.tv_nsec < 999000000 ? 1000000 : 0;
	sem_clockwait(&never, CLOCK_MONOTONIC, &until);
}

FRAME void wait_for_good(void)
{
	for (;;)
		sem_wait(&never);
}

int main(int argc, char **argv)
{
	sem_init(&never, 0, 0);
	rendezvous("ready");
	for (int i = (int)number_argument(argc, argv, 1, 0); i > 0; i--) {
		char name[32];

		(void)snprintf(name, sizeof(name), "swamp-%d", i);
		prctl(PR_SET_NAME, name);
		wait_a_moment();
	}
	prctl(PR_SET_NAME, "stuck");
	wait_for_good();
	return 0;
}
