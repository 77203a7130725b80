#include "base/worker/metrics_file.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/atomic_file.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/worker/memory_file.h"
#include "base/worker/worker.h"

#define START_PATIENCE SECOND
#define HUNG_AFTER (3 * SECOND)

/*
 * A new worker takes over after this long, in case the hung mount was replaced. The time doubles
 * while the old ones can't be killed, so that a week's hang leaves only 17 of them.
 */
#define FIRST_TIMEOUT (10 * SECOND)

struct metrics_file {
	const char *path;
	struct worker_pool *pool;
	struct buffer text; /* the newest */
	bool is_due; /* the text has yet to be handed to the worker */
	bool is_writing, is_checked;
	uint64_t write_start, timeout;
	int killed_worker; /* the last that timed out, for worker_is_stuck(); or -1 */
	int error; /* of the last write; -ETIMEDOUT while it hangs */
};

static const char *cause_of(int err)
{
	if (err == -ETIMEDOUT)
		return "its file system does not answer";
	if (err == -ECHILD || err == -EPIPE || err == -ECONNRESET)
		return "the process that writes them was killed, or could not be started";
	return err == -ENOTSUP ? "it is no regular file" : strerror(-err);
}

static void note_result(struct metrics_file *file, int err)
{
	if (file->is_checked && err && err != file->error)
		log_warning("can't write the metrics to %s (%s): all else goes on", file->path,
			    cause_of(err));
	if (file->is_checked && !err && file->error)
		log_warning("writing the metrics to %s again", file->path);
	file->error = err;
}

/* Runs in the worker. The request holds the path, and a descriptor of the text. */
static int write_text(const struct worker_message *request, struct worker_message *reply)
{
	struct memory_file text = { 0 };
	int err = memory_file_map(request->fds[0], &text);

	(void)reply;
	if (!err)
		err = atomic_file_write(request->data, text.data, text.size, 0);
	memory_file_unmap(&text);
	return err;
}

static void end_write(void *context, int status, struct worker_message *reply)
{
	struct metrics_file *file = context;

	file->is_writing = false;
	file->is_due |= status != 0;
	file->timeout = worker_is_stuck(file->killed_worker) ? 2 * file->timeout : FIRST_TIMEOUT;
	file_close(&file->killed_worker);
	if (status == -ETIMEDOUT && reply->fd_count) {
		file->killed_worker = reply->fds[0];
		reply->fds[0] = -1;
	}
	if (status != -ECANCELED)
		note_result(file, status);
}

/* Unlike cprof's other workers, these parse nothing foreign, so they may be forked this late. */
static void replace_broken_pool(struct metrics_file *file)
{
	struct worker_pool *pool;

	if (!worker_pool_is_broken(file->pool) || worker_pool_start(&pool))
		return;
	worker_pool_stop(file->pool);
	file->pool = pool;
}

static void start_write(struct metrics_file *file)
{
	const struct worker_job job = {
		.run = write_text, .done = end_write, .context = file, .timeout = file->timeout
	};
	struct worker_message request = { .data = (char *)file->path,
					  .size = strlen(file->path) + 1,
					  .fd_count = 1 };
	int err;

	if (file->is_writing || !file->is_due)
		return;
	replace_broken_pool(file);
	request.fds[0] = file->text.error ?: memory_file_of(file->text.data, file->text.size);
	err = request.fds[0] < 0 ? request.fds[0] : worker_submit(file->pool, &job, &request);
	file_close(&request.fds[0]);
	if (err) {
		note_result(file, err);
		return;
	}
	file->is_due = false;
	file->is_writing = true;
	file->write_start = clock_monotonic();
}

/* Waits for the write in progress, until it has taken `patience`. */
static void await_write(struct metrics_file *file, uint64_t patience)
{
	struct pollfd watch = { .fd = worker_pool_fd(file->pool), .events = POLLIN };
	uint64_t deadline = file->write_start + patience;

	for (worker_pool_dispatch(file->pool); file->is_writing && clock_monotonic() < deadline;
	     worker_pool_dispatch(file->pool))
		(void)poll(&watch, 1, clock_timeout_ms(deadline));
	if (file->is_writing && clock_monotonic() >= file->write_start + HUNG_AFTER)
		note_result(file, -ETIMEDOUT);
}

int metrics_file_open(const char *path, struct metrics_file **out)
{
	struct metrics_file *file;
	int err;

	*out = NULL;
	if (!path)
		return 0;
	file = calloc(1, sizeof(*file));
	err = file ? worker_pool_start(&file->pool) : -ENOMEM;
	if (err) {
		free(file);
		return log_error(
			err,
			"can't start the writer of --metrics (%s): check the limits on memory, processes and open files",
			strerror(-err));
	}
	file->path = path;
	file->killed_worker = -1;
	file->timeout = FIRST_TIMEOUT;
	*out = file;
	return 0;
}

void metrics_file_save(struct metrics_file *file, struct metrics *metrics)
{
	if (!file) {
		buffer_free(&metrics->text);
		return;
	}
	buffer_free(&file->text);
	file->text = metrics->text;
	metrics->text = (struct buffer){ 0 };
	file->is_due = true;
	metrics_file_tick(file);
}

int metrics_file_check(struct metrics_file *file)
{
	if (!file)
		return 0;
	await_write(file, START_PATIENCE);
	file->is_checked = true;
	if (file->error && file->error != -ETIMEDOUT) {
		file->is_due = false;
		return log_error(file->error,
				 "can't write the metrics to %s (%s): choose another --metrics",
				 file->path, cause_of(file->error));
	}
	file->error = 0;
	return 0;
}

void metrics_file_tick(struct metrics_file *file)
{
	if (!file)
		return;
	await_write(file, 0);
	start_write(file);
}

void metrics_file_close(struct metrics_file *file)
{
	if (!file)
		return;
	await_write(file, HUNG_AFTER);
	start_write(file);
	if (file->error != -ETIMEDOUT)
		await_write(file, HUNG_AFTER);
	worker_pool_stop(file->pool);
	file_close(&file->killed_worker);
	buffer_free(&file->text);
	free(file);
}
