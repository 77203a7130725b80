#include "resolve/module/file_identity.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/text.h"

#define HEAD_SIZE (4 * KIB)

static uint64_t nanoseconds(const struct timespec *time)
{
	return time->tv_sec * SECOND + time->tv_nsec;
}

int file_identity_read(int fd, struct file_identity *identity)
{
	struct statfs file_system;
	struct stat status;

	if (fstat(fd, &status) || fstatfs(fd, &file_system))
		return -errno;
	*identity = (struct file_identity){ .device = status.st_dev,
					    .inode = status.st_ino,
					    .size = status.st_size,
					    .changed = nanoseconds(&status.st_ctim),
					    .modified = nanoseconds(&status.st_mtim),
					    .file_system = file_system.f_type };
	return file_crc(fd, MIN(identity->size, HEAD_SIZE), &identity->head_crc);
}

bool file_identity_equal(const struct file_identity *a, const struct file_identity *b)
{
	return !memcmp(a, b, sizeof(*a));
}

bool file_identity_is_of(const struct file_identity *identity, const struct stat *status)
{
	return identity->size == (uint64_t)status->st_size &&
	       identity->changed == nanoseconds(&status->st_ctim) &&
	       identity->modified == nanoseconds(&status->st_mtim);
}

bool file_identity_looks_alike(const struct file_identity *a, const struct file_identity *b)
{
	struct file_identity like_b = *a;

	like_b.changed = b->changed;
	return file_identity_equal(&like_b, b);
}

/* A time in the future comes from another clock than ours, and tells nothing. */
bool file_time_is_after(uint64_t file_time, uint64_t monotonic)
{
	return file_time > clock_wall_at(monotonic) && file_time <= clock_wall();
}

int file_crc(int fd, uint64_t size, uint32_t *crc)
{
	unsigned char chunk[64 * KIB];

	*crc = 0;
	for (uint64_t done = 0; done < size;) {
		ssize_t got = pread(fd, chunk, MIN(sizeof(chunk), size - done), (off_t)done);

		if (got <= 0)
			return got ? -errno : -ENODATA;
		*crc = crc32(*crc, chunk, got);
		done += got;
	}
	return 0;
}

int file_real_path(int fd, char path[PATH_MAX])
{
	char link[32];
	ssize_t size;

	if (text_format(link, sizeof(link), "/proc/self/fd/%d", fd))
		return -ENAMETOOLONG;
	size = readlink(link, path, PATH_MAX - 1);
	if (size < 0)
		return -errno;
	path[size] = 0;
	return 0;
}
