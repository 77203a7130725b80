/*
 * stuck THREADS [LIBRARY]: that many threads wait for a mutex for good, with a time limit, while
 * one more polls and the main thread sleeps. The mutex is the library's, if one is given.
 */
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include "workload.h"

#define HOUR 3600
#define STACK_SIZE (256 * 1024)

/* A poll of this many looks like FUTEX_WAIT_BITSET, by its second argument. */
#define POLLED 9

pthread_mutex_t held_mutex = PTHREAD_MUTEX_INITIALIZER;

FRAME void *wait_for_mutex(void *mutex)
{
	struct timespec limit = { .tv_sec = time(NULL) + HOUR };
	volatile char ballast[128 * 1024];

	ballast[0] = (char)pthread_mutex_timedlock(mutex, &limit);
	return ballast[0] ? NULL : mutex;
}

static void *poll_nothing(void *unused)
{
	struct pollfd watches[POLLED];

	for (int i = 0; i < POLLED; i++)
		watches[i] = (struct pollfd){ .fd = -1 };
	poll(watches, POLLED, HOUR * 1000);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_mutex_t *mutex = &held_mutex;
	pthread_attr_t attributes;
	pthread_t thread;

	if (argc > 2)
		mutex = dlsym(dlopen(argv[2], RTLD_NOW), "library_mutex");
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	if (!mutex || pthread_mutex_lock(mutex) ||
	    pthread_create(&thread, &attributes, poll_nothing, NULL))
		return 1;
	for (int left = (int)number_argument(argc, argv, 1, 1); left; left--)
		if (pthread_create(&thread, &attributes, wait_for_mutex, mutex))
			return 1;
	return (int)sleep(HOUR);
}
