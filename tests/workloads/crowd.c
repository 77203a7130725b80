/*
 * crowd WHAT COUNT SECONDS: makes that many threads, processes or executable mappings, and waits
 * for a line of input before (`mappings`) or after that. Then they use SECONDS of CPU, in turns.
 */
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

static double share;
static int go[2];

FRAME void *crowd_member(void *unused)
{
	char byte;

	if (read(go[0], &byte, 1) != 1)
		exit(1);
	spin_for(share);
	if (write(go[1], &byte, 1) != 1)
		exit(1);
	return unused;
}

static void pass_first_turn(void)
{
	rendezvous("ready");
	if (write(go[1], "", 1) != 1)
		exit(1);
}

static int run_threads(long count)
{
	pthread_t *threads = calloc(count, sizeof(*threads));
	pthread_attr_t small;
	long started = 0;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 << 10);
	while (threads && started < count &&
	       !pthread_create(&threads[started], &small, crowd_member, NULL))
		started++;
	pass_first_turn();
	for (long i = 0; i < started; i++)
		pthread_join(threads[i], NULL);
	free(threads);
	return started < count;
}

static int run_processes(long count)
{
	pid_t pid = 1;

	for (long i = 0; i < count && pid > 0; i++)
		pid = fork();
	if (!pid) {
		crowd_member(NULL);
		_exit(0);
	}
	pass_first_turn();
	while (wait(NULL) > 0)
		continue;
	return pid < 0;
}

static int run_mappings(long count)
{
	size_t page = getpagesize();

	pass_first_turn();
	/* Neighbours that differ in their protection do not merge. */
	for (long i = 0; i < count; i++)
		if (mmap(NULL, page, PROT_READ | PROT_EXEC | (i % 2 ? PROT_WRITE : 0),
			 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
			return 1;
	share *= (double)count;
	crowd_member(NULL);
	return 0;
}

static double cpu_seconds(int whose)
{
	struct rusage usage;

	getrusage(whose, &usage);
	return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
	       (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

int main(int argc, char **argv)
{
	long count = (long)number_argument(argc, argv, 2, 0);
	int failed;

	if (count < 1 || pipe(go))
		return 2;
	share = number_argument(argc, argv, 3, 1) / (double)count;
	if (!strcmp(argv[1], "threads"))
		failed = run_threads(count);
	else
		failed = strcmp(argv[1], "processes") ? run_mappings(count) : run_processes(count);
	printf("cpu %f\n", cpu_seconds(RUSAGE_SELF) + cpu_seconds(RUSAGE_CHILDREN));
	return failed;
}
