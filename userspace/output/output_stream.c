#include "output/output_stream.h"

#include <errno.h>
#include <limits.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "base/stall.h"
#include "profile/merge.h"

struct stream {
	int fd;
	bool may_stall;
	int error;
};

static ssize_t write_stream(void *cookie, const char *data, size_t size)
{
	struct stream *stream = cookie;
	/* The descriptor is shared, so it can't be made non-blocking. This much always fits. */
	size_t step = stream->may_stall ? PIPE_BUF : size;

	for (size_t done = 0; done < size && !stream->error; done += step) {
		if (stream->may_stall)
			stream->error = stall_await_reader(stream->fd);
		if (!stream->error)
			stream->error =
				file_write_all(stream->fd, data + done, MIN(step, size - done));
	}
	return stream->error ? 0 : (ssize_t)size;
}

static struct stream stream_of(int fd)
{
	struct stat status;

	return (struct stream){ fd, fstat(fd, &status) || !S_ISREG(status.st_mode), 0 };
}

int output_stream_write_text(int fd, const struct buffer *text)
{
	struct stream stream = stream_of(fd);

	write_stream(&stream, text->data, text->size);
	return stream.error;
}

static int write_profiles(int fd, const struct format *format, const struct format_options *options,
			  const struct profile *before, const struct profile *profile)
{
	struct stream stream = stream_of(fd);
	FILE *file = fopencookie(&stream, "w", (cookie_io_functions_t){ .write = write_stream });
	struct format_options fitted = *options;
	struct winsize window;
	int err;

	if (!file)
		return -ENOMEM;
	fitted.terminal_rows = ioctl(fd, TIOCGWINSZ, &window) ? 0 : window.ws_row;
	err = before ? format->write_diff(file, before, profile, &fitted) :
		       format->write(file, profile, &fitted);
	if (fclose(file) && !err)
		err = -EIO;
	return stream.error ? stream.error : err;
}

int output_stream_write(int fd, const struct format *format, const struct format_options *options,
			const struct profile *before, const struct profile *profile)
{
	struct profile *shown_before, *shown;
	int err = -ENOMEM;

	if (options->frames != FRAMES_PROGRAM || format->switches_frames)
		return write_profiles(fd, format, options, before, profile);
	shown_before = before ? profile_copy_program(before) : NULL;
	shown = profile_copy_program(profile);
	if (shown && (shown_before || !before))
		err = write_profiles(fd, format, options, shown_before, shown);
	profile_free(shown_before);
	profile_free(shown);
	return err;
}
