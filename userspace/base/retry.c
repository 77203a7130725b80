#include "base/retry.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"

#define FIRST_PAUSE (250 * MILLISECOND)
#define MAX_DOUBLINGS 5

bool retry_note_failure(struct retry *retry)
{
	if (retry->failures)
		retry->time = clock_monotonic() +
			      (FIRST_PAUSE << MIN(retry->failures - 1, MAX_DOUBLINGS));
	return ++retry->failures > 1;
}

bool retry_is_due(const struct retry *retry)
{
	return !retry->time || clock_monotonic() >= retry->time;
}

const char *retry_cause(int err)
{
	switch (-err) {
	case ECHILD:
	case EINTR:
	case EPIPE:
	case ECONNRESET:
		return "one of cprof's helper processes was killed, or could not start";
	case ETIMEDOUT:
		return "one of cprof's helper processes took too long";
	case EMFILE:
		return "cprof ran out of file descriptors (see `ulimit -n`)";
	case EFBIG:
	case EDQUOT:
		return "cprof may not write a file as large as that takes (see `ulimit -f`)";
	case ESTALE:
		return "it kept changing while cprof read it";
	case ENOMEM:
		return "cprof ran out of memory";
	default:
		return strerror(-err);
	}
}
