#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

#include "base/text.h"

#define RESOLVE_TRIES 8

int file_write_all(int fd, const void *data, size_t size)
{
	const char *rest = data;

	while (size) {
		ssize_t written = write(fd, rest, size);

		if (written >= 0) {
			rest += written;
			size -= written;
		} else if (errno == EAGAIN) {
			(void)poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		} else if (errno != EINTR) {
			return -errno;
		}
	}
	return 0;
}

int file_read_fd(int fd, size_t limit, struct buffer *out)
{
	for (size_t total = 0; total <= limit;) {
		size_t step = MIN(4 * KIB + total, MIB);
		char *room = buffer_reserve(out, step);
		ssize_t got;

		if (!room)
			return out->error;
		got = TEMP_FAILURE_RETRY(read(fd, room, step));
		buffer_resize(out, out->size + MAX(got, 0));
		if (got <= 0)
			return got ? -errno : 0;
		total += got;
	}
	return -EFBIG;
}

int file_read(const char *path, size_t limit, struct buffer *out)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY), err;

	if (fd < 0)
		return -errno;
	err = file_read_fd(fd, limit, out);
	close(fd);
	return err;
}

static int locate_in_root(int root_fd, const char *path, uint64_t resolve)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS | resolve };

	/* EAGAIN means that a rename or a mount, anywhere, raced with a "..". */
	for (int try = 0; try < RESOLVE_TRIES; try++) {
		int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));

		if (fd >= 0 || errno != EAGAIN)
			return fd < 0 ? -errno : fd;
	}
	return -EAGAIN;
}

int file_locate_in_root(int root_fd, const char *path)
{
	return locate_in_root(root_fd, path, 0);
}

int file_locate_cached(int root_fd, const char *path)
{
	return locate_in_root(root_fd, path, RESOLVE_CACHED);
}

int file_open_located(int path_fd, struct stat *status)
{
	char link[32];
	int fd;

	if (fstat(path_fd, status))
		return -errno;
	if (!S_ISREG(status->st_mode))
		return -EBADFD;
	if (text_format(link, sizeof(link), "/proc/self/fd/%d", path_fd))
		return -ENAMETOOLONG;
	/* O_NONBLOCK: do not wait for the holder of a lease. */
	fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return fd < 0 ? -errno : fd;
}

int file_open_regular(const char *path)
{
	int located = open(path, O_PATH | O_CLOEXEC);
	int fd = located < 0 ? -errno : file_open_located(located, &(struct stat){ 0 });

	file_close(&located);
	return fd;
}

uint64_t file_modified(const struct stat *status)
{
	return status->st_mtim.tv_sec * SECOND + status->st_mtim.tv_nsec;
}

void file_close(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}
