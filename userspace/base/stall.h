/* Waiting for a reader that has stalled, in a process that blocks the signals that end it. */
#pragma once

#include <stdbool.h>

/* Whether a blocked SIGINT or SIGTERM is pending. */
bool stall_is_interrupted(void);

/*
 * Returns 0 once a write of up to PIPE_BUF bytes would not block, however long that takes; or
 * -EINTR if such a signal stays pending meanwhile.
 */
int stall_await_reader(int fd);
