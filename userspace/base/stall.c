#include "base/stall.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>

#define POLL_MS 250
#define POLLS_TO_GIVE_UP 8

bool stall_is_interrupted(void)
{
	sigset_t pending;

	return !sigpending(&pending) &&
	       (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM));
}

/*
 * The event loop takes the signal that ends a run, so one that stays pending is a second. That
 * alone is no reason to give up: sudo and timeout(1) deliver one signal twice.
 */
int stall_await_reader(int fd)
{
	struct pollfd writable = { .fd = fd, .events = POLLOUT };

	for (int polls = 0; polls < POLLS_TO_GIVE_UP;) {
		if (poll(&writable, 1, POLL_MS))
			return 0;
		polls = stall_is_interrupted() ? polls + 1 : 0;
	}
	return -EINTR;
}
