/*
 * family SECONDS: has a child from the start. After a line of input, that child, a new thread, a
 * new child and an orphaned grandchild each use SECONDS of CPU, under their own names.
 */
#include <pthread.h>
#include <unistd.h>

#include "workload.h"

static double seconds;

#define WORKER(name)                     \
	FRAME void *name(void *argument) \
	{                                \
		spin_for(seconds);       \
		return argument;         \
	}

WORKER(in_old_child)
WORKER(in_new_thread)
WORKER(in_new_child)
WORKER(in_orphan)

static void wait_for_end_of(int pipe_end)
{
	char byte;

	while (read(pipe_end, &byte, 1) > 0)
		continue;
}

static _Noreturn void work_and_exit(void *(*work)(void *))
{
	work(NULL);
	_exit(0);
}

int main(int argc, char **argv)
{
	int go[2], done[2];
	pthread_t thread;

	seconds = number_argument(argc, argv, 1, 0.2);
	if (pipe(go) || pipe(done))
		return 1;
	if (!fork()) {
		close(go[1]);
		wait_for_end_of(go[0]);
		work_and_exit(in_old_child);
	}
	rendezvous("ready");
	close(go[1]);
	if (!fork())
		work_and_exit(in_new_child);
	if (!fork()) {
		if (!fork())
			work_and_exit(in_orphan);
		_exit(0);
	}
	if (pthread_create(&thread, NULL, in_new_thread, NULL) || pthread_join(thread, NULL))
		return 1;
	close(done[1]);
	wait_for_end_of(done[0]);
	return 0;
}
