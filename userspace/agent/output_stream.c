#include "agent/output_stream.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>

#include "base/file.h"

#define POLL_MS 250
#define POLLS_TO_GIVE_UP 8

struct stream {
	int fd;
	bool may_stall;
	int error;
};

bool output_stream_interrupted(void)
{
	sigset_t pending;

	return !sigpending(&pending) &&
	       (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM));
}

/*
 * The event loop takes the signal that ends a run, so one that stays pending is a second. That
 * alone is no reason to give up: sudo and timeout(1) deliver one signal twice.
 */
static int await_reader(int fd)
{
	struct pollfd writable = { .fd = fd, .events = POLLOUT };

	for (int polls = 0; polls < POLLS_TO_GIVE_UP;) {
		if (poll(&writable, 1, POLL_MS))
			return 0;
		polls = output_stream_interrupted() ? polls + 1 : 0;
	}
	return -EINTR;
}

static ssize_t write_stream(void *cookie, const char *data, size_t size)
{
	struct stream *stream = cookie;
	/* The descriptor is shared, so it can't be made non-blocking. This much always fits. */
	size_t step = stream->may_stall ? PIPE_BUF : size;

	for (size_t done = 0; done < size && !stream->error; done += step) {
		if (stream->may_stall)
			stream->error = await_reader(stream->fd);
		if (!stream->error)
			stream->error =
				file_write_all(stream->fd, data + done, MIN(step, size - done));
	}
	return stream->error ? 0 : (ssize_t)size;
}

int output_stream_write(int fd, const struct format *format, const struct format_options *options,
			const struct profile *before, const struct profile *profile)
{
	struct stat status;
	struct stream stream = { fd, fstat(fd, &status) || !S_ISREG(status.st_mode), 0 };
	FILE *file = fopencookie(&stream, "w", (cookie_io_functions_t){ .write = write_stream });
	int err;

	if (!file)
		return -ENOMEM;
	err = before ? format->write_diff(file, before, profile, options) :
		       format->write(file, profile, options);
	if (fclose(file) && !err)
		err = -EIO;
	return stream.error ? stream.error : err;
}
