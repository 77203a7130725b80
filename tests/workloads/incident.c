/*
 * incident SCENE [ARGUMENT]: a service with one thing wrong, among threads that wait for work in
 * each of the usual ways. It prints "ready", and ends with its input.
 */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "workload.h"

pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static const char *argument;
static int channel[2];

static pthread_t start(void *(*function)(void *), long number)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 << 10);
	if (pthread_create(&thread, &small, function, (void *)number))
		exit(1);
	return thread;
}

#define THREAD(name, ...)             \
	FRAME void *name(void *given) \
	{                             \
		for (;;) {            \
			__VA_ARGS__;  \
		}                     \
		return given;         \
	}

static int listener(void)
{
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	if (bind(fd, &(struct sockaddr){ AF_UNIX, "" }, sizeof(sa_family_t)) || listen(fd, 1))
		exit(1);
	return fd;
}

FRAME void *await_job(void *number)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	static pthread_cond_t has_job = PTHREAD_COND_INITIALIZER;
	char name[32];

	(void)snprintf(name, sizeof(name), "pool-%ld", (long)number);
	prctl(PR_SET_NAME, name);
	pthread_mutex_lock(&mutex);
	for (;;)
		pthread_cond_wait(&has_job, &mutex);
}

THREAD(await_events, epoll_wait(epoll_create1(0), &(struct epoll_event){ 0 }, 1, -1))
THREAD(await_client, accept(listener(), NULL, NULL))
THREAD(await_client_in_poll, static int fd; fd = fd ?: listener();
       poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 20))
THREAD(await_timer, usleep(20000))
THREAD(await_thread, pthread_join(start(await_timer, 0), NULL))

THREAD(save_order, static int fd; fd = fd ?: open(argument, O_RDONLY); if (fsync(fd)) exit(1);
       usleep(20000))

THREAD(rebuild_cache, pthread_mutex_lock(&cache_lock); usleep(30000);
       pthread_mutex_unlock(&cache_lock); usleep(5000))
THREAD(look_up, pthread_mutex_lock(&cache_lock); pthread_mutex_unlock(&cache_lock); usleep(5000))

THREAD(lock_file, int fd = open(argument, O_RDONLY); flock(fd, LOCK_EX); usleep(20000); close(fd);
       usleep(1000))

THREAD(load_page, int fd = open(argument, O_RDONLY); posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
       volatile char *page = mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0); (void)*page;
       munmap((void *)page, 1); close(fd))

THREAD(take_message, char byte; if (read(channel[0], &byte, 1) != 1) exit(1))
THREAD(feed, usleep(20000); if (write(channel[1], "", 1) != 1) exit(1))

/* The slow calls wait at the very place of the fast ones. */
THREAD(call_often, for (int i = 0; i < 200; i++) usleep(1); usleep(10000))

FRAME void *work(void *is_pegged)
{
	prctl(PR_SET_NAME, "worker");
	if (is_pegged && (printf("pegged %d\n", gettid()) < 0 || fflush(stdout)))
		exit(1);
	for (;; usleep(is_pegged ? 0 : 20000))
		spin_for(is_pegged ? 1 : 0.001);
}

static void start_feeder(int failed)
{
	if (failed)
		exit(1);
	if (!fork()) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		prctl(PR_SET_NAME, "feeder");
		feed(NULL);
	}
	start(take_message, 0);
}

/* As postgres does, over its arguments and its environment. */
static void take_titles(char **argv)
{
	char *end = argv[0];

	for (char **string = environ; *string; string++)
		end = *string + strlen(*string);
	for (int turn = 0; turn < 3; turn++) {
		spin_for(0.05);
		memset(argv[0], ' ', end - argv[0]);
		(void)snprintf(argv[0], end - argv[0], "postgres: secret %d", turn);
		prctl(PR_SET_NAME, turn % 2 ? "odd" : "even");
	}
	rendezvous("ready");
	spin_for(0.2);
	exit(0);
}

int main(int argc, char **argv)
{
	void *(*const idlers[])(void *) = { await_job,	 await_events,	       await_client,
					    await_timer, await_client_in_poll, await_thread };
	const char *scene = argc > 1 ? argv[1] : "";

	argument = argc > 2 ? argv[2] : "";
	if (!strcmp(scene, "titles"))
		take_titles(argv);
	if (!strcmp(scene, "pipe"))
		start_feeder(pipe(channel));
	if (!strcmp(scene, "socket"))
		start_feeder(socketpair(AF_UNIX, SOCK_STREAM, 0, channel));
	for (size_t i = 0; i < sizeof(idlers) / sizeof(*idlers); i++)
		start(idlers[i], 0);
	for (long i = strcmp(scene, "idle") ? 0 : strtol(argument, NULL, 10); i > 0; i--)
		start(await_job, i);
	for (int i = 0; i < 4 && !strcmp(scene, "pegged"); i++)
		start(work, i == 2);
	for (int i = 0; i < 2 && !strcmp(scene, "flock"); i++)
		start(lock_file, 0);
	for (int i = 0; i < (strcmp(scene, "queue") ? 2 * !strcmp(scene, "holder") : 6); i++)
		start(i ? look_up : rebuild_cache, 0);
	if (!strcmp(scene, "fsync"))
		start(save_order, 0);
	if (!strcmp(scene, "mixed"))
		start(call_often, 0);
	if (!strcmp(scene, "fault"))
		start(load_page, 0);
	if (puts("ready") < 0 || fflush(stdout))
		return 1;
	return poll(&(struct pollfd){ .events = POLLIN }, 1, -1) < 0;
}
