#include "push/stop.h"

#include <signal.h>
#include <time.h>

#include "base/clock.h"
#include "base/stall.h"

static sigset_t stop_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	return signals;
}

void stop_hold_signals(void)
{
	sigset_t signals = stop_signals();

	(void)sigprocmask(SIG_BLOCK, &signals, NULL);
	(void)signal(SIGPIPE, SIG_IGN);
}

bool stop_is_requested(void)
{
	return stall_is_interrupted();
}

bool stop_sleep_until(uint64_t deadline)
{
	sigset_t signals = stop_signals();

	for (uint64_t now; !stop_is_requested() && (now = clock_monotonic()) < deadline;) {
		struct timespec left = { (time_t)((deadline - now) / SECOND),
					 (long)((deadline - now) % SECOND) };
		int taken = sigtimedwait(&signals, NULL, &left);

		/* It stays pending, as the record that it came. */
		if (taken > 0)
			(void)raise(taken);
	}
	return !stop_is_requested();
}
