/* kinds: each thread waits for good, in a call of which glibc leaves no frame. */
#include <pthread.h>
#include <semaphore.h>

#include "workload.h"

#define HOUR 3600

pthread_mutex_t timed_mutex = PTHREAD_MUTEX_INITIALIZER, robust_mutex, inheriting_mutex;
sem_t plain_semaphore, timed_semaphore;

static struct timespec limit;
static pthread_t last;

#define SITE(name, call)                       \
	FRAME void *name(void *result)         \
	{                                      \
		return (call) ? NULL : result; \
	}

SITE(lock_timed, pthread_mutex_timedlock(&timed_mutex, &limit))
SITE(lock_robust, pthread_mutex_lock(&robust_mutex))
SITE(lock_inheriting, pthread_mutex_lock(&inheriting_mutex))
SITE(wait_plain, sem_wait(&plain_semaphore))
SITE(wait_timed, sem_timedwait(&timed_semaphore, &limit))
SITE(join_last, pthread_join(last, NULL))

static int hold(pthread_mutex_t *mutex, int (*set)(pthread_mutexattr_t *, int), int value)
{
	pthread_mutexattr_t attributes;

	return pthread_mutexattr_init(&attributes) || set(&attributes, value) ||
	       pthread_mutex_init(mutex, &attributes) || pthread_mutex_lock(mutex);
}

int main(void)
{
	void *(*sites[])(void *) = { lock_timed, lock_robust, lock_inheriting, wait_plain,
				     wait_timed };

	limit.tv_sec = time(NULL) + HOUR;
	if (pthread_mutex_lock(&timed_mutex) ||
	    hold(&robust_mutex, pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST) ||
	    hold(&inheriting_mutex, pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT) ||
	    sem_init(&plain_semaphore, 0, 0) || sem_init(&timed_semaphore, 0, 0))
		return 1;
	for (size_t i = 0; i < sizeof(sites) / sizeof(*sites); i++)
		if (pthread_create(&last, NULL, sites[i], NULL))
			return 1;
	return !join_last(&last);
}
