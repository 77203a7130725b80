#include "base/worker/cache_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"

#define DEFAULT_PARENT "/var/cache/cprof"
#define OTHERS_WRITE (S_IWGRP | S_IWOTH)

/* Stands for "somebody else can write to it". */
#define UNTRUSTED EKEYREJECTED

static bool is_ours_alone(const struct stat *status)
{
	return status->st_uid == geteuid() && !(status->st_mode & OTHERS_WRITE);
}

/* Makes the folder, private, and its missing parents, which other users' folders may share. */
static int make_folders(const char *dir)
{
	char path[PATH_MAX];
	int err = text_format(path, sizeof(path), "%s", dir);

	if (err || !path[0])
		return err ? err : -ENOENT;
	for (char *slash = path; (slash = strchr(slash + 1, '/')) && slash[1];) {
		*slash = '\0';
		(void)mkdir(path, 0755);
		*slash = '/';
	}
	return mkdir(path, 0700) && errno != EEXIST ? -errno : 0;
}

/*
 * Whoever can write to a folder above ours can put a link in its place. The owner of "/" stands
 * for root, which a user namespace shows under another number.
 */
static int check_parents(const char *dir)
{
	struct stat root, status;
	char path[PATH_MAX];

	if (text_format(path, sizeof(path), "%s", dir) || stat("/", &root))
		return -ENAMETOOLONG;
	for (char *slash; (slash = strrchr(path, '/')) && slash != path;) {
		*slash = '\0';
		if (lstat(path, &status))
			return -errno;
		if (status.st_uid && status.st_uid != root.st_uid && status.st_uid != geteuid())
			return -UNTRUSTED;
		if ((status.st_mode & OTHERS_WRITE) && !(status.st_mode & S_ISVTX))
			return -UNTRUSTED;
	}
	return 0;
}

static int open_trusted(int at, const char *name, mode_t type)
{
	int flags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY;
	int fd = openat(at, name, flags | (type == S_IFDIR ? O_DIRECTORY : 0));
	struct stat status;

	if (fd < 0)
		return -errno;
	if (!fstat(fd, &status) && (status.st_mode & S_IFMT) == type && is_ours_alone(&status))
		return fd;
	close(fd);
	return -UNTRUSTED;
}

int cache_dir_open(const char *dir)
{
	return dir ? open_trusted(AT_FDCWD, dir, S_IFDIR) : -ENOENT;
}

static int check(const char *dir)
{
	int err = check_parents(dir), fd = err ? err : cache_dir_open(dir);

	if (fd < 0)
		return fd;
	close(fd);
	return 0;
}

/* A symlink that somebody else made must not choose the folder. */
static int resolve(const char *dir, char **path)
{
	struct stat status;

	if (lstat(dir, &status))
		return -errno;
	if (status.st_uid && status.st_uid != geteuid())
		return -UNTRUSTED;
	*path = realpath(dir, NULL);
	return *path ? check(*path) : -errno;
}

char *cache_dir_prepare(const char *wanted)
{
	char fallback[sizeof(DEFAULT_PARENT) + 16], *path = NULL;
	const char *dir = wanted ? wanted : fallback;
	int err = text_format(fallback, sizeof(fallback), DEFAULT_PARENT "/%u", geteuid());

	if (!err)
		err = make_folders(dir);
	if (!err)
		err = resolve(dir, &path);
	if (!err)
		return path;
	if (err == -UNTRUSTED)
		log_warning(
			"going without a cache: another user owns or can write to %s or a folder "
			"above it; mend that with chown and chmod go-w, or choose another "
			"--cache-dir",
			dir);
	else if (wanted)
		log_warning("going without a cache: %s: %s; choose another --cache-dir", dir,
			    strerror(-err));
	free(path);
	return NULL;
}

int cache_dir_open_file(const char *dir, const char *name)
{
	int dir_fd = cache_dir_open(dir), fd;

	if (dir_fd < 0)
		return dir_fd;
	fd = open_trusted(dir_fd, name, S_IFREG);
	close(dir_fd);
	return fd;
}

static int copy_all(int to, int from)
{
	off_t offset = 0;
	ssize_t sent;

	while ((sent = TEMP_FAILURE_RETRY(sendfile(to, from, &offset, GIB))) > 0)
		continue;
	return sent ? -errno : 0;
}

/* A nameless file leaves nothing behind if cprof is killed, but can't be linked over another. */
static int give_name(int fd, int dir_fd, const char *name)
{
	char link[32];

	if (text_format(link, sizeof(link), "/proc/self/fd/%d", fd))
		return -ENAMETOOLONG;
	(void)unlinkat(dir_fd, name, 0);
	return linkat(AT_FDCWD, link, dir_fd, name, AT_SYMLINK_FOLLOW) ? -errno : 0;
}

/* For NFS, and overlayfs before Linux 6.10. What a killed cprof leaves is evicted in its turn. */
static int publish_by_rename(int dir_fd, const char *name, int source_fd)
{
	char draft[NAME_MAX + 1];
	int err = text_format(draft, sizeof(draft), "draft-%" PRIx64 "-%s",
			      hash_mix(clock_monotonic(), getpid()), name);
	int fd = err ? -1 : openat(dir_fd, draft, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);

	if (fd < 0)
		return err ? err : -errno;
	err = copy_all(fd, source_fd);
	close(fd);
	if (!err && renameat(dir_fd, draft, dir_fd, name))
		err = -errno;
	if (err)
		(void)unlinkat(dir_fd, draft, 0);
	return err;
}

int cache_dir_publish(const char *dir, const char *name, int source_fd)
{
	int dir_fd = cache_dir_open(dir), fd, err;

	if (dir && dir_fd == -ENOENT && !make_folders(dir) && !check_parents(dir))
		dir_fd = cache_dir_open(dir);
	if (dir_fd < 0)
		return dir_fd;
	fd = openat(dir_fd, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
	err = fd < 0 ? -errno : copy_all(fd, source_fd);
	if (!err)
		err = give_name(fd, dir_fd, name);
	else if (err == -EOPNOTSUPP && fd < 0)
		err = publish_by_rename(dir_fd, name, source_fd);
	file_close(&fd);
	close(dir_fd);
	return err;
}
