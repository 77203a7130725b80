/*
 * locker HOW SECONDS: three threads use one kind of lock from two sites for that long. Prints the
 * seconds that they measured waiting at each site. `alone` is one thread that meets no other.
 * In `broadcast`, the threads wake each other so often that they wait in doing that too.
 */
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <unistd.h>

#include "workload.h"

#define THREADS 3
#define HOLD_MICROSECONDS 5000

pthread_mutex_t busy_mutex = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t quiet_mutex = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t recursive_mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
pthread_rwlock_t busy_rwlock = PTHREAD_RWLOCK_INITIALIZER;
pthread_cond_t lone_condition = PTHREAD_COND_INITIALIZER;
sem_t busy_semaphore;

struct {
	pthread_mutex_t mutex;
	pthread_cond_t condition;
} queue = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER };

static enum kind {
	MUTEX,
	RECURSIVE,
	RWLOCK,
	SEMAPHORE,
	CONDITION,
	MEMBER,
	HEAP,
	BROADCAST,
	ALONE
} kind;
static const char *const kind_names[] = { "mutex",     "recursive", "rwlock",
					  "semaphore", "condition", "member",
					  "heap",      "broadcast", "alone" };
static pthread_cond_t *condition;
static double until, measured[THREADS][2];
static volatile int working = THREADS;

INLINE void acquire(void)
{
	if (kind == MUTEX) {
		pthread_mutex_lock(&busy_mutex);
	} else if (kind == RECURSIVE) {
		pthread_mutex_lock(&recursive_mutex);
		pthread_mutex_lock(&recursive_mutex);
	} else if (kind == RWLOCK) {
		pthread_rwlock_wrlock(&busy_rwlock);
	} else if (kind == SEMAPHORE) {
		sem_wait(&busy_semaphore);
	} else {
		pthread_mutex_lock(&queue.mutex);
		pthread_cond_wait(condition, &queue.mutex);
		pthread_mutex_unlock(&queue.mutex);
	}
}

static void hold_and_release(void)
{
	if (kind == BROADCAST)
		pthread_cond_broadcast(condition);
	if (kind >= CONDITION)
		return;
	usleep(HOLD_MICROSECONDS);
	if (kind == MUTEX) {
		pthread_mutex_unlock(&busy_mutex);
	} else if (kind == RECURSIVE) {
		pthread_mutex_unlock(&recursive_mutex);
		pthread_mutex_unlock(&recursive_mutex);
	} else if (kind == RWLOCK) {
		pthread_rwlock_unlock(&busy_rwlock);
	} else {
		sem_post(&busy_semaphore);
	}
	usleep(HOLD_MICROSECONDS / 5);
}

#define SITE(name)                                              \
	FRAME void name(double *waited)                         \
	{                                                       \
		double start = seconds_of(CLOCK_MONOTONIC);     \
		acquire();                                      \
		*waited += seconds_of(CLOCK_MONOTONIC) - start; \
	}

SITE(first_site)
SITE(second_site)

static void *work(void *argument)
{
	pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
	double *waited = argument;

	for (int turn = 0; seconds_of(CLOCK_MONOTONIC) < until; turn++) {
		pthread_mutex_lock(waited == measured[0] ? &quiet_mutex : &own);
		(turn % 2 ? second_site : first_site)(&waited[turn % 2]);
		pthread_mutex_unlock(waited == measured[0] ? &quiet_mutex : &own);
		hold_and_release();
	}
	__sync_fetch_and_sub(&working, 1);
	return NULL;
}

static void *idle(void *unused)
{
	for (;;)
		pause();
	return unused;
}

static int lock_alone(void)
{
	pthread_t thread;
	long rounds = 0;

	/* glibc takes a shortcut in a process that has one thread. */
	if (pthread_create(&thread, NULL, idle, NULL))
		return 1;
	for (; seconds_of(CLOCK_MONOTONIC) < until; rounds += 10000) {
		for (int i = 0; i < 10000; i++) {
			pthread_mutex_lock(&quiet_mutex);
			pthread_mutex_unlock(&quiet_mutex);
		}
	}
	printf("measured 0 0 rounds %ld\n", rounds);
	return 0;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];
	double sums[2] = { 0 };

	while (argc > 1 && kind < ALONE && strcmp(argv[1], kind_names[kind]) != 0)
		kind++;
	until = seconds_of(CLOCK_MONOTONIC) + number_argument(argc, argv, 2, 1);
	if (kind == ALONE)
		return lock_alone();
	sem_init(&busy_semaphore, 0, 1);
	condition = kind == MEMBER ? &queue.condition : &lone_condition;
	if (kind == HEAP)
		condition = calloc(1, sizeof(*condition));
	for (int i = 0; i < THREADS; i++)
		if (!condition || pthread_create(&threads[i], NULL, work, measured[i]))
			return 1;
	while (kind >= CONDITION && working) {
		usleep(kind == BROADCAST ? 1 : HOLD_MICROSECONDS);
		pthread_cond_signal(condition);
	}
	for (int i = 0; i < THREADS; i++) {
		pthread_join(threads[i], NULL);
		sums[0] += measured[i][0];
		sums[1] += measured[i][1];
	}
	printf("measured %f %f condition %p offset %zu\n", sums[0], sums[1], (void *)condition,
	       sizeof(queue.mutex));
	return 0;
}
