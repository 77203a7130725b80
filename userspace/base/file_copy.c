/*
 * Copying 50 MB takes 50 ms. But splice(2) puts references to a file's pages into a pipe, in 1 ms,
 * and those hold neither the mount nor the device. So the file is closed before the bytes move.
 * A private clone of the mount would not do: umount would succeed with the device still in use.
 */
#include "base/file_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

/* The default of fs.pipe-max-size. */
#define PIPE_SIZE MIB

/* Once a user's pipes can hold 64 MiB, the kernel makes that user's new pipes tiny. */
#define MAX_PIPES 56

struct copy {
	int out;
	size_t pipe_count;
	struct held_pages {
		int fd;
		struct file_span span;
	} pipes[MAX_PIPES];
};

static uint64_t mount_of(int fd, const char *path)
{
	struct statx status;

	return statx(fd, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &status) ?
		       0 :
		       status.stx_mnt_id;
}

bool file_mount_is_permanent(int fd)
{
	static const char *const in_use[] = { "/", "/proc/self/exe", "/proc/1/root" };
	uint64_t mount = mount_of(fd, "");

	for (size_t i = 0; mount && i < ARRAY_SIZE(in_use); i++)
		if (mount == mount_of(AT_FDCWD, in_use[i]))
			return true;
	return false;
}

/* Writes the pipes' pages to the copy unless `err` is set, and closes the pipes. */
static int empty_pipes(struct copy *copy, int err)
{
	while (copy->pipe_count) {
		struct held_pages *pipe = &copy->pipes[--copy->pipe_count];
		off_t at = (off_t)pipe->span.start, end = (off_t)pipe->span.end;

		while (!err && at < end)
			if (splice(pipe->fd, NULL, copy->out, &at, end - at, 0) < 0)
				err = errno == ENODATA ? -ESTALE : -errno;
		close(pipe->fd);
	}
	return err;
}

/* For a file system that has no splice(2), such as hugetlbfs. Any pipe has room for a page. */
static ssize_t read_into_pipe(int fd, off_t *at, int pipe, uint64_t size)
{
	char bytes[4 * KIB];
	ssize_t moved = pread(fd, bytes, MIN(size, sizeof(bytes)), *at);

	if (moved > 0)
		moved = write(pipe, bytes, moved);
	*at += MAX(moved, 0);
	return moved;
}

/* Takes as much off the start of `rest` as one pipe holds, or else makes room for that. */
static int fill_pipe(struct copy *copy, int fd, struct file_span *rest)
{
	off_t at = (off_t)rest->start;
	int ends[2], err = 0;
	ssize_t moved;

	if (copy->pipe_count == MAX_PIPES || pipe2(ends, O_CLOEXEC))
		return copy->pipe_count ? empty_pipes(copy, 0) : -errno;
	(void)fcntl(ends[1], F_SETPIPE_SZ, PIPE_SIZE);
	moved = splice(fd, &at, ends[1], NULL, MIN(rest->end - rest->start, PIPE_SIZE), 0);
	if (moved < 0 && errno == EINVAL)
		moved = read_into_pipe(fd, &at, ends[1], rest->end - rest->start);
	if (moved <= 0)
		err = moved ? -errno : -ESTALE;
	close(ends[1]);
	copy->pipes[copy->pipe_count++] = (struct held_pages){ ends[0], { rest->start, at } };
	rest->start = at;
	return err;
}

/* The pages in the pipes are still the file's own, so a write shows in them. A watch tells of it.
 */
static int inotify = -1;

static int start_watching(int fd)
{
	char link[32];

	/* Closing it takes milliseconds, so a worker keeps it. */
	if (inotify < 0)
		inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	(void)text_format(link, sizeof(link), "/proc/self/fd/%d", fd);
	return inotify_add_watch(inotify, link, IN_MODIFY | IN_ONESHOT);
}

/* Returns whether the file was written to. */
static bool stop_watching(int watch)
{
	struct inotify_event event;
	bool written = false;

	while (read(inotify, &event, sizeof(event)) > 0)
		written |= event.wd == watch && (event.mask & IN_MODIFY);
	inotify_rm_watch(inotify, watch);
	return written;
}

static bool differ(const struct timespec *a, const struct timespec *b)
{
	return a->tv_sec != b->tv_sec || a->tv_nsec != b->tv_nsec;
}

int file_copy(int fd, const struct stat *status, const struct file_span *spans, size_t count,
	      uint64_t deadline)
{
	struct copy copy = { .out = memfd_create("cprof-copy", MFD_CLOEXEC) };
	int err = copy.out < 0 ? -errno : 0, watch = start_watching(fd);
	struct stat now;

	if (!err && (fstat(fd, &now) || differ(&now.st_ctim, &status->st_ctim)))
		err = -ESTALE;
	for (size_t i = 0; i < count; i++)
		for (struct file_span rest = spans[i]; !err && rest.start < rest.end;)
			err = clock_monotonic() < deadline ? fill_pipe(&copy, fd, &rest) : -ETIME;
	/* inotify does not hear of a write on another host. */
	if (!err && (fstat(fd, &now) || differ(&now.st_mtim, &status->st_mtim)))
		err = -ESTALE;
	close(fd);
	if (!err && ftruncate(copy.out, status->st_size))
		err = -errno;
	err = empty_pipes(&copy, err);
	if (stop_watching(watch) && !err)
		err = -ESTALE;
	if (err)
		file_close(&copy.out);
	return err ? err : copy.out;
}
