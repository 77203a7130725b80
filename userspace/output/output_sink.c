#include "output/output_sink.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/stall.h"
#include "output/output_series.h"
#include "output/output_stream.h"

#define FIFO_POLL_MS 50

enum sink_kind {
	SINK_STREAM, /* standard output, a device or a FIFO */
	SINK_NEW_FILE, /* takes the place of the old one at the first write */
	SINK_OLD_FILE, /* is emptied at the first write */
	SINK_SERIES,
};

struct output_sink {
	enum sink_kind kind;
	const char *name; /* for messages; the path of a file */
	const struct format *format;
	struct atomic_file file; /* its descriptor serves every kind */
	struct output_series series;
	bool started;
	off_t whole_size; /* of a file, after the last write that succeeded */
};

static const char *cure_for(int err)
{
	switch (err) {
	case -ENOSPC:
	case -EDQUOT:
		return "free some space, or give -o a file on another disk";
	case -EFBIG:
		return "raise the limit on file size ('ulimit -f')";
	case -ENOENT:
		return "make its folder first, or give -o another file";
	case -EMFILE:
	case -ENFILE:
		return "raise the limit on open files";
	default:
		return "give -o a file that you can write";
	}
}

static int explain(const struct output_sink *sink, int err)
{
	const char *name = sink->series.path[0] ? sink->series.path : sink->name;

	if (err == -EPIPE || err == -ECONNRESET)
		return -EPIPE;
	if (err == -ENOMEM)
		return log_error(
			err,
			"out of memory while writing the profile: free some, or raise the limit");
	if (err == -EINTR)
		return log_error(
			err, "nobody reads %s, so the rest of the profile is lost: give -o a file",
			name);
	return log_error(err, "can't write %s: %s; %s", name, strerror(-err), cure_for(err));
}

/* A new file in its place would undo links, and can't replace a mount point or another's file. */
static bool can_replace(const char *path)
{
	struct statx old;

	if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, &old))
		return errno == ENOENT;
	return S_ISREG(old.stx_mode) && old.stx_nlink == 1 &&
	       !(old.stx_attributes & STATX_ATTR_MOUNT_ROOT) &&
	       (old.stx_uid == geteuid() || !geteuid()) && !eaccess(path, W_OK);
}

/* A plain open would wait for a FIFO's reader with the signals that end cprof blocked. */
static int open_in_place(struct output_sink *sink)
{
	const int flags = O_WRONLY | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
	struct stat status;

	while ((sink->file.fd = open(sink->name, flags, DEFFILEMODE)) < 0) {
		int err = -errno;

		if (err != -ENXIO || stat(sink->name, &status) || !S_ISFIFO(status.st_mode))
			return err;
		if (stall_is_interrupted())
			return -EINTR;
		(void)poll(NULL, 0, FIFO_POLL_MS);
	}
	if (fstat(sink->file.fd, &status))
		return -errno;
	sink->kind = S_ISREG(status.st_mode) ? SINK_OLD_FILE : SINK_STREAM;
	return 0;
}

static int open_standard_output(struct output_sink *sink)
{
	sink->name = "standard output";
	sink->file.fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (sink->file.fd < 0)
		return -errno;
	return (fcntl(sink->file.fd, F_GETFL) & O_ACCMODE) == O_RDONLY ? -EBADF : 0;
}

static int open_place(struct output_sink *sink)
{
	if (!strcmp(sink->name, "-"))
		return open_standard_output(sink);
	if (output_series_is_pattern(sink->name)) {
		int err;

		sink->kind = SINK_SERIES;
		sink->series.pattern = sink->name;
		err = output_series_open(&sink->series, clock_wall(), &sink->file);
		atomic_file_close(&sink->file);
		return err;
	}
	if (can_replace(sink->name) && !atomic_file_open(&sink->file, sink->name)) {
		sink->kind = SINK_NEW_FILE;
		return 0;
	}
	atomic_file_close(&sink->file);
	return open_in_place(sink);
}

int output_sink_open(const char *path, const struct format *format, struct output_sink **out)
{
	struct output_sink *sink = calloc(1, sizeof(*sink));
	int err;

	if (!sink)
		return log_out_of_memory();
	sink->name = path;
	sink->format = format;
	sink->file.fd = sink->file.dir_fd = -1;
	err = open_place(sink);
	if (err)
		err = explain(sink, err);
	else if (format->binary && isatty(sink->file.fd))
		err = log_error(-EINVAL,
				"%s is binary, and not for a terminal: give -o FILE, or a pipe",
				format->name);
	if (err)
		output_sink_close(sink);
	else
		*out = sink;
	return err;
}

bool output_sink_takes_intervals(const struct output_sink *sink)
{
	return sink->format->streams || sink->kind == SINK_SERIES;
}

int output_sink_pipe(const struct output_sink *sink)
{
	struct stat status;

	if (sink->kind != SINK_STREAM || fstat(sink->file.fd, &status))
		return -1;
	return S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) ? sink->file.fd : -1;
}

static int begin_write(struct output_sink *sink, const struct profile *profile)
{
	uint64_t start = profile_info(profile)->start;

	if (sink->kind == SINK_SERIES)
		return output_series_open(&sink->series, start ? start : clock_wall(), &sink->file);
	if (sink->kind == SINK_OLD_FILE && !sink->started && ftruncate(sink->file.fd, 0))
		return -errno;
	return 0;
}

static int end_write(struct output_sink *sink, int err)
{
	if (sink->kind == SINK_SERIES) {
		if (!err)
			err = output_series_commit(&sink->series, &sink->file);
		atomic_file_close(&sink->file);
	} else if (sink->kind != SINK_STREAM) {
		if (!err && sink->kind == SINK_NEW_FILE && !sink->started)
			err = atomic_file_commit(&sink->file, sink->name, 0);
		/* Half an interval would pass for a whole one. */
		if (err)
			(void)!ftruncate(sink->file.fd, sink->whole_size);
		else
			sink->whole_size = lseek(sink->file.fd, 0, SEEK_CUR);
	}
	sink->started = true;
	return err;
}

int output_sink_write(struct output_sink *sink, const struct format_options *options,
		      const struct profile *before, const struct profile *profile)
{
	int err = profile_error(profile);

	if (!err)
		err = begin_write(sink, profile);
	if (!err)
		err = end_write(sink, output_stream_write(sink->file.fd, sink->format, options,
							  before, profile));
	return err ? explain(sink, err) : 0;
}

int output_sink_write_text(struct output_sink *sink, const struct profile *profile,
			   const struct buffer *text)
{
	int err = text->error ?: begin_write(sink, profile);

	if (!err)
		err = end_write(sink, output_stream_write_text(sink->file.fd, text));
	return err ? explain(sink, err) : 0;
}

void output_sink_close(struct output_sink *sink)
{
	if (sink)
		atomic_file_close(&sink->file);
	free(sink);
}
