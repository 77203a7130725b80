/* Copies the stack of a thread that is blocked, which BPF can read only as the thread switches. */
#pragma once

#include <sys/types.h>

#include "base/worker/worker.h"
#include "resolve/stack/stack_copy.h"

/* Starts a job that calls `done`, as worker_submit() does. Its pages may be on a hung mount. */
int blocked_stack_request(struct worker_pool *pool, pid_t tid, const struct stack_resume *resume,
			  void (*done)(void *context, int status, struct worker_message *reply),
			  void *context);

/* Takes the pages from the reply of a job that succeeded: the thread has not run in between. */
int blocked_stack_take(const struct worker_message *reply, struct stack_copy *copy);

/* In a worker, after reading: -ESTALE if the thread has run since it had made so many switches. */
int blocked_stack_check(pid_t tid, uint64_t switches);
