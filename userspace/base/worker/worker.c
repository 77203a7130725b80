#include "base/worker/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/worker/worker_process.h"

#define MAX_WORKERS 16
#define MAX_HEAVY 2
#define MAX_IDLE 2

/* A light job that takes longer than this is taken for stuck, and the next gets its own worker. */
#define STUCK_AFTER (20 * MILLISECOND)

struct task {
	STAILQ_ENTRY(task) link;
	struct worker_job job;
	struct worker_message request;
	int failure; /* why it could not be started */
	_Alignas(16) char data[];
};

STAILQ_HEAD(task_queue, task);

struct worker {
	int socket; /* -1: no worker in this place */
	struct task *task; /* NULL: idle */
	uint64_t started;
};

struct worker_pool {
	struct worker_spawner spawner;
	struct worker workers[MAX_WORKERS];
	struct task_queue light, heavy, failed;
	size_t task_count;
	int epoll;
	bool stopping, lost_spawner;
};

#define for_each_worker(worker, pool)                                  \
	for (__typeof__(&(pool)->workers[0]) worker = (pool)->workers; \
	     worker < (pool)->workers + MAX_WORKERS; worker++)

int worker_pool_start(struct worker_pool **out)
{
	struct worker_pool *pool = calloc(1, sizeof(*pool));
	int err;

	if (!pool)
		return -ENOMEM;
	STAILQ_INIT(&pool->light);
	STAILQ_INIT(&pool->heavy);
	STAILQ_INIT(&pool->failed);
	for_each_worker(worker, pool)
		worker->socket = -1;
	pool->epoll = epoll_create1(EPOLL_CLOEXEC);
	err = pool->epoll < 0 ? -errno : worker_spawner_start(&pool->spawner);
	if (err) {
		file_close(&pool->epoll);
		free(pool);
		return err;
	}
	*out = pool;
	return 0;
}

static void finish(struct worker_pool *pool, struct task *task, int status,
		   struct worker_message *reply)
{
	struct worker_message none = { 0 };

	reply = reply ? reply : &none;
	pool->task_count--;
	task->job.done(task->job.context, status, reply);
	worker_message_close_fds(reply);
	worker_message_close_fds(&task->request);
	free(task);
}

static struct task *take(struct task_queue *queue)
{
	struct task *task = STAILQ_FIRST(queue);

	if (task)
		STAILQ_REMOVE_HEAD(queue, link);
	return task;
}

static void dismiss(struct worker_pool *pool, struct worker *worker, int status)
{
	struct worker_message remains = { .fds = { worker->socket }, .fd_count = 1 };
	struct task *task = worker->task;

	if (worker->socket >= 0) {
		epoll_ctl(pool->epoll, EPOLL_CTL_DEL, worker->socket, NULL);
		shutdown(worker->socket, SHUT_WR);
	}
	*worker = (struct worker){ .socket = -1 };
	if (!task || status != -ETIMEDOUT)
		worker_message_close_fds(&remains);
	if (task)
		finish(pool, task, status, &remains);
}

bool worker_is_stuck(int fd)
{
	/* With no events asked for, poll(2) reports only that the other end is closed too. */
	return fd >= 0 && !poll(&(struct pollfd){ .fd = fd }, 1, 0);
}

/* An idle worker, else a free place for one, else NULL. */
static struct worker *find_room(const struct worker_pool *pool)
{
	const struct worker *room = NULL;

	for_each_worker(worker, pool)
		if (!worker->task && (!room || worker->socket > room->socket))
			room = worker;
	return (struct worker *)room;
}

static int hire(struct worker_pool *pool, struct worker *worker)
{
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = worker };
	int socket = worker_spawner_spawn(&pool->spawner), err;

	pool->lost_spawner |= socket == -EPIPE || socket == -ECONNRESET;
	if (socket < 0)
		return socket;
	if (epoll_ctl(pool->epoll, EPOLL_CTL_ADD, socket, &event)) {
		err = -errno;
		close(socket);
		return err;
	}
	worker->socket = socket;
	return 0;
}

static void start(struct worker_pool *pool, struct worker *worker, struct task *task)
{
	struct worker_header header = { .run = task->job.run };

	task->failure = worker->socket < 0 ? hire(pool, worker) : 0;
	if (!task->failure)
		task->failure = worker_message_send(worker->socket, &header, &task->request);
	worker_message_close_fds(&task->request);
	if (task->failure) {
		dismiss(pool, worker, 0);
		STAILQ_INSERT_TAIL(&pool->failed, task, link);
		return;
	}
	worker->task = task;
	worker->started = clock_monotonic();
}

/* Light jobs take microseconds, so one worker does them in turn until it seems stuck. */
static uint64_t next_light_start(const struct worker_pool *pool)
{
	uint64_t time = 0;

	if (STAILQ_EMPTY(&pool->light) || !find_room(pool))
		return NEVER;
	for_each_worker(worker, pool)
		if (worker->task && !worker->task->job.heavy)
			time = MAX(time, worker->started + STUCK_AFTER);
	return time;
}

static bool may_start_heavy(const struct worker_pool *pool)
{
	unsigned int running = 0;

	for_each_worker(worker, pool)
		running += worker->task && worker->task->job.heavy;
	return !STAILQ_EMPTY(&pool->heavy) && running < MAX_HEAVY && find_room(pool);
}

static void start_what_may(struct worker_pool *pool)
{
	while (next_light_start(pool) <= clock_monotonic())
		start(pool, find_room(pool), take(&pool->light));
	while (may_start_heavy(pool))
		start(pool, find_room(pool), take(&pool->heavy));
}

int worker_submit(struct worker_pool *pool, const struct worker_job *job,
		  const struct worker_message *request)
{
	struct task *task;

	if (pool->stopping)
		return -ECANCELED;
	if (request->size > WORKER_MAX_DATA || request->fd_count > WORKER_MAX_FDS)
		return -EMSGSIZE;
	task = malloc(sizeof(*task) + request->size);
	if (!task)
		return -ENOMEM;
	task->job = *job;
	task->request = (struct worker_message){ .data = task->data, .size = request->size };
	if (request->size)
		memcpy(task->data, request->data, request->size);
	for (unsigned int i = 0; i < request->fd_count; i++) {
		int fd = fcntl(request->fds[i], F_DUPFD_CLOEXEC, 0), err = -errno;

		if (fd < 0) {
			worker_message_close_fds(&task->request);
			free(task);
			return err;
		}
		task->request.fds[task->request.fd_count++] = fd;
	}
	STAILQ_INSERT_TAIL(job->heavy ? &pool->heavy : &pool->light, task, link);
	pool->task_count++;
	start_what_may(pool);
	return 0;
}

static void collect(struct worker_pool *pool, struct worker *worker)
{
	_Alignas(16) char data[WORKER_MAX_DATA];
	struct worker_message reply = { .data = data };
	struct task *task = worker->task;
	struct worker_header header;
	int err = worker_message_receive(worker->socket, &header, &reply);

	if (err || !task) {
		dismiss(pool, worker, err);
		return;
	}
	worker->task = NULL;
	finish(pool, task, (int)header.status, &reply);
}

void worker_pool_dispatch(struct worker_pool *pool)
{
	struct epoll_event event;
	unsigned int idle = 0;
	struct task *task;
	uint64_t now = clock_monotonic();

	/* One event at a time: a callback may put a new worker in the place of the next one. */
	for (int i = 0; i < MAX_WORKERS && epoll_wait(pool->epoll, &event, 1, 0) == 1; i++)
		collect(pool, event.data.ptr);
	for_each_worker(worker, pool)
		if (worker->task && now > worker->started + worker->task->job.timeout)
			dismiss(pool, worker, -ETIMEDOUT);
	while ((task = take(&pool->failed)))
		finish(pool, task, task->failure, NULL);
	start_what_may(pool);
	for_each_worker(worker, pool)
		if (worker->socket >= 0 && !worker->task && ++idle > MAX_IDLE)
			dismiss(pool, worker, 0);
}

bool worker_pool_is_broken(const struct worker_pool *pool)
{
	return pool->lost_spawner;
}

int worker_pool_fd(const struct worker_pool *pool)
{
	return pool->epoll;
}

uint64_t worker_pool_deadline(const struct worker_pool *pool)
{
	uint64_t deadline = STAILQ_EMPTY(&pool->failed) ? next_light_start(pool) : 0;

	for_each_worker(worker, pool)
		if (worker->task)
			deadline = MIN(deadline, worker->started + worker->task->job.timeout + 1);
	return deadline;
}

void worker_pool_wait(struct worker_pool *pool)
{
	while (pool->task_count) {
		struct pollfd watch = { .fd = pool->epoll, .events = POLLIN };

		(void)poll(&watch, 1, clock_timeout_ms(worker_pool_deadline(pool)));
		worker_pool_dispatch(pool);
	}
}

void worker_pool_stop(struct worker_pool *pool)
{
	struct task *task;

	if (!pool)
		return;
	pool->stopping = true;
	for_each_worker(worker, pool)
		dismiss(pool, worker, -ECANCELED);
	while ((task = take(&pool->light)) || (task = take(&pool->heavy)) ||
	       (task = take(&pool->failed)))
		finish(pool, task, -ECANCELED, NULL);
	worker_spawner_stop(&pool->spawner);
	close(pool->epoll);
	free(pool);
}
