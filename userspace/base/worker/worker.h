/*
 * Runs work that may block or take long (anything that touches another program's file system)
 * in helper processes, so that a hung mount stops neither the drain nor cprof's exit.
 *
 * Workers have cprof's privileges and a copy of its memory as it was at worker_pool_start(),
 * and no descriptors but those of a request. Their standard error leads nowhere.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WORKER_MAX_DATA 16384
#define WORKER_MAX_FDS 4

struct worker_pool;

/* Anything larger than WORKER_MAX_DATA travels in a memfd. */
struct worker_message {
	void *data;
	size_t size;
	int fds[WORKER_MAX_FDS];
	unsigned int fd_count;
};

struct worker_job {
	/*
	 * Runs in a worker, and returns the status for `done`. reply->data is zeroed room for
	 * WORKER_MAX_DATA bytes. The descriptors of both messages are closed afterwards.
	 */
	int (*run)(const struct worker_message *request, struct worker_message *reply);

	/*
	 * Called exactly once, from worker_pool_dispatch() or worker_pool_stop(). The reply is
	 * empty with -ECHILD (the worker died) and -ECANCELED (the pool stopped). With -ETIMEDOUT
	 * the worker is killed, and the reply has only a descriptor for worker_is_stuck().
	 * To keep one of the reply's descriptors, set its place to -1.
	 */
	void (*done)(void *context, int status, struct worker_message *reply);
	void *context;

	uint64_t timeout; /* nanoseconds, from when a worker takes the job */
	bool heavy; /* needs much CPU or memory: few run at once, and they never hold up others */
};

/* Call it early, before any thread exists and before memory holds anything private. */
int worker_pool_start(struct worker_pool **pool);

/* Cancels the jobs that are left, ends the workers and frees the pool. */
void worker_pool_stop(struct worker_pool *pool);

/* Copies the request and its descriptors. Returns 0, or a negative errno and never calls `done`. */
int worker_submit(struct worker_pool *pool, const struct worker_job *job,
		  const struct worker_message *request);

/* Call worker_pool_dispatch() when this descriptor is readable or the deadline has come. */
int worker_pool_fd(const struct worker_pool *pool);
uint64_t worker_pool_deadline(const struct worker_pool *pool);
void worker_pool_dispatch(struct worker_pool *pool);

/* Whether the process that starts the workers was killed, so that every job fails from now on. */
bool worker_pool_is_broken(const struct worker_pool *pool);

/* Whether a worker that timed out has not died yet. A file system can keep it from that. */
bool worker_is_stuck(int fd);

/* Dispatches until no job is left, for callers that have no event loop. */
void worker_pool_wait(struct worker_pool *pool);
