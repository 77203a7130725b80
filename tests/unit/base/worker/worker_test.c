#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/worker/memory_file.h"
#include "base/worker/worker.h"

static struct worker_pool *pool;

static void start(void)
{
	cr_assert_eq(worker_pool_start(&pool), 0);
}

static void stop(void)
{
	worker_pool_stop(pool);
	pool = NULL;
}

TestSuite(worker, .init = start, .fini = stop);

struct outcome {
	int calls, status, fd;
	char text[16];
};

static void note(void *context, int status, struct worker_message *reply)
{
	struct outcome *outcome = context;

	outcome->calls++;
	outcome->status = status;
	if (reply->size)
		memcpy(outcome->text, reply->data, reply->size);
	if (reply->fd_count) {
		outcome->fd = reply->fds[0];
		reply->fds[0] = -1;
	}
}

static int submit(struct worker_job job, struct outcome *outcome, struct worker_message request)
{
	job.done = note;
	job.context = outcome;
	job.timeout = job.timeout ? job.timeout : HOUR;
	return worker_submit(pool, &job, &request);
}

#define SUBMIT(outcome, ...)                                                                       \
	cr_assert_eq(                                                                              \
		submit((struct worker_job){ __VA_ARGS__ }, outcome, (struct worker_message){ 0 }), \
		0)

static int echo(const struct worker_message *request, struct worker_message *reply)
{
	memcpy(reply->data, request->data, request->size);
	reply->size = request->size;
	for (; reply->fd_count < request->fd_count; reply->fd_count++)
		reply->fds[reply->fd_count] = dup(request->fds[reply->fd_count]);
	return 42;
}

static int hang(const struct worker_message *request, struct worker_message *reply)
{
	(void)request, (void)reply;
	return pause();
}

static int die(const struct worker_message *request, struct worker_message *reply)
{
	(void)request, (void)reply;
	return raise(SIGKILL);
}

Test(worker, carries_data_descriptors_and_a_status_both_ways)
{
	struct worker_message request = { "hello", 6, { memory_file_of("x", 1) }, 1 };
	struct outcome outcome = { 0 };

	cr_assert_eq(submit((struct worker_job){ .run = echo }, &outcome, request), 0);
	close(request.fds[0]);
	worker_pool_wait(pool);
	cr_assert(outcome.calls == 1 && outcome.status == 42);
	cr_assert_str_eq(outcome.text, "hello");
	cr_assert_eq(lseek(outcome.fd, 0, SEEK_END), 1);
}

Test(worker, goes_on_after_a_timeout_and_after_a_death)
{
	struct outcome hung = { 0 }, dead = { 0 }, next = { 0 };

	SUBMIT(&hung, .run = hang, .timeout = 10 * MILLISECOND);
	SUBMIT(&dead, .run = die);
	SUBMIT(&next, .run = echo);
	worker_pool_wait(pool);
	cr_assert(hung.calls == 1 && hung.status == -ETIMEDOUT);
	cr_assert(dead.calls == 1 && dead.status == -ECHILD);
	cr_assert(next.calls == 1 && next.status == 42);
}

Test(worker, stuck_jobs_hold_up_neither_a_light_one_nor_the_stop)
{
	struct outcome stuck[24] = { 0 }, light = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(stuck); i++)
		SUBMIT(&stuck[i], .run = hang, .heavy = i >= 3);
	SUBMIT(&light, .run = echo);
	while (!light.calls) {
		poll(&(struct pollfd){ worker_pool_fd(pool), POLLIN, 0 }, 1,
		     clock_timeout_ms(worker_pool_deadline(pool)));
		worker_pool_dispatch(pool);
	}
	cr_assert_eq(light.status, 42);
	stop();
	for (size_t i = 0; i < ARRAY_SIZE(stuck); i++)
		cr_assert(stuck[i].calls == 1 && stuck[i].status == -ECANCELED);
}

Test(worker, turns_down_a_request_that_is_too_large)
{
	static char data[WORKER_MAX_DATA + 1];
	struct worker_message request = { .data = data, .size = sizeof(data) };
	struct outcome outcome = { 0 };

	cr_assert_eq(submit((struct worker_job){ .run = echo }, &outcome, request), -EMSGSIZE);
	stop();
	cr_assert_eq(outcome.calls, 0);
}
