#include "store/store_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define PARENT_PERMISSIONS 0755
#define DIR_PERMISSIONS 0750
#define LOCK_PERMISSIONS 0600 /* so that no reader can hold it */

static void make_parents(const char *path)
{
	char parent[PATH_MAX];

	for (const char *end = path; (end = strchr(end + 1, '/')) && end[strspn(end, "/")];)
		if (!text_format(parent, sizeof(parent), "%.*s", (int)(end - path), path))
			(void)mkdir(parent, PARENT_PERMISSIONS);
}

static int open_dir(const char *path)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	bool made;

	if (fd >= 0 || errno != ENOENT || !*path)
		return fd < 0 ? -errno : fd;
	make_parents(path);
	made = !mkdir(path, DIR_PERMISSIONS);
	if (!made && errno != EEXIST)
		return -errno;
	fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
	if (fd >= 0 && made)
		(void)fchmod(fd, DIR_PERMISSIONS);
	return fd < 0 ? -errno : fd;
}

int store_dir_create(const struct store_dir *dir, const char *name, unsigned int permissions)
{
	int fd = openat(dir->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions);
	struct stat status;

	if (fd < 0)
		return -errno;
	(void)fchmod(fd, permissions);
	/* What root adds to the service's history must stay usable by the service and its group. */
	if (!geteuid() && !fstat(dir->fd, &status) && (status.st_uid || status.st_gid))
		(void)!fchown(fd, status.st_uid, status.st_gid);
	return fd;
}

static int take_lock(struct store_dir *dir, enum profile_mode mode)
{
	char name[32];
	int err = text_format(name, sizeof(name), ".%s.lock", profile_mode_name(mode));

	dir->lock_fd = err ?: store_dir_create(dir, name, LOCK_PERMISSIONS);
	if (dir->lock_fd == -EEXIST)
		dir->lock_fd =
			openat(dir->fd, name, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	else if (dir->lock_fd < 0)
		return dir->lock_fd;
	if (dir->lock_fd < 0 || flock(dir->lock_fd, LOCK_EX | LOCK_NB))
		return errno == EWOULDBLOCK ? -EBUSY : -errno;
	return 0;
}

int store_dir_claim(struct store_dir *dir, const char *path, enum profile_mode mode)
{
	struct stat status;
	int err;

	if (dir->lock_fd >= 0 && !fstat(dir->lock_fd, &status) && status.st_nlink)
		return 0;
	store_dir_release(dir);
	dir->fd = open_dir(path);
	err = dir->fd < 0 ? dir->fd : take_lock(dir, mode);
	if (err)
		store_dir_release(dir);
	return err;
}

void store_dir_release(struct store_dir *dir)
{
	file_close(&dir->lock_fd);
	file_close(&dir->fd);
}
