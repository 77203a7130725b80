#include "base/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"

#define NEW_FILE_MODE 0666

static int open_folder(int at_fd, const char *path)
{
	char folder[PATH_MAX];
	int fd;

	if (text_format(folder, sizeof(folder), "%.*s.", (int)(text_basename(path) - path), path))
		return -ENAMETOOLONG;
	fd = openat(at_fd, folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static void choose_hidden_name(struct atomic_file *file)
{
	(void)text_format(file->hidden, sizeof(file->hidden), ".cprof-%016" PRIx64,
			  hash_word(clock_wall() + gettid()));
}

/* The name by which a file without one can be linked. */
static int unnamed_link(const struct atomic_file *file, char *link, size_t size)
{
	if (text_format(link, size, "/proc/self/fd/%d", file->fd))
		return -ENAMETOOLONG;
	return access(link, F_OK) ? -errno : 0;
}

static int create(struct atomic_file *file)
{
	char link[32];

	/* Without a name, even kill -9 leaves nothing behind. */
	file->fd = openat(file->dir_fd, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, NEW_FILE_MODE);
	if (file->fd >= 0 && !unnamed_link(file, link, sizeof(link)))
		return 0;
	file_close(&file->fd);
	choose_hidden_name(file);
	file->fd = openat(file->dir_fd, file->hidden, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC,
			  NEW_FILE_MODE);
	if (file->fd >= 0)
		return 0;
	file->hidden[0] = '\0';
	return -errno;
}

/* Gives 0 with a zero mode if there is nothing. */
static int stat_old(const struct atomic_file *file, const char *path, struct stat *old)
{
	const char *name = text_basename(path);

	if (fstatat(file->dir_fd, *name ? name : ".", old, AT_SYMLINK_NOFOLLOW)) {
		old->st_mode = 0;
		return errno == ENOENT ? 0 : -errno;
	}
	if (S_ISDIR(old->st_mode))
		return -EISDIR;
	return S_ISREG(old->st_mode) ? 0 : -ENOTSUP;
}

/* Whoever leaves a file in a folder such as /tmp must not gain its successor by that. */
static bool may_inherit(const struct atomic_file *file, const struct stat *old)
{
	struct stat folder;

	return S_ISREG(old->st_mode) && !fstat(file->dir_fd, &folder) &&
	       (!(folder.st_mode & S_ISVTX) || old->st_uid == geteuid());
}

int atomic_file_open(struct atomic_file *file, const char *path)
{
	return atomic_file_open_at(file, AT_FDCWD, path);
}

int atomic_file_open_at(struct atomic_file *file, int at_fd, const char *path)
{
	struct stat old;
	int err;

	*file = (struct atomic_file){ .fd = -1, .dir_fd = open_folder(at_fd, path) };
	if (file->dir_fd < 0)
		return file->dir_fd;
	err = stat_old(file, path, &old);
	if (!err)
		err = create(file);
	if (err || !may_inherit(file, &old))
		return err;
	/* Not everyone may give files away, and not every file system has modes. */
	(void)fchmod(file->fd, old.st_mode & ACCESSPERMS);
	(void)!fchown(file->fd, old.st_uid, old.st_gid);
	return 0;
}

static int give_hidden_name(struct atomic_file *file)
{
	char link[32];
	int err = unnamed_link(file, link, sizeof(link));

	if (err)
		return err;
	choose_hidden_name(file);
	if (!linkat(AT_FDCWD, link, file->dir_fd, file->hidden, AT_SYMLINK_FOLLOW))
		return 0;
	file->hidden[0] = '\0';
	return -errno;
}

static int give_name(struct atomic_file *file, const char *name, bool keep)
{
	int dir = file->dir_fd;

	if (keep && !renameat2(dir, file->hidden, dir, name, RENAME_NOREPLACE))
		return 0;
	/* EINVAL is from a file system such as NFS, where the caller's check has to do. */
	if (keep && errno != EINVAL)
		return -errno;
	return renameat(dir, file->hidden, dir, name) ? -errno : 0;
}

int atomic_file_commit(struct atomic_file *file, const char *path, unsigned int flags)
{
	struct stat old;
	int err = stat_old(file, path, &old);

	if (err)
		return err;
	if (old.st_mode && (flags & ATOMIC_FILE_KEEP))
		return -EEXIST;
	if ((flags & ATOMIC_FILE_SYNC) && fsync(file->fd))
		return -errno;
	/* NFS tells of a full disk only when a descriptor is closed. */
	if (close(fcntl(file->fd, F_DUPFD_CLOEXEC, 0)) && errno != EBADF)
		return -errno;
	if (!file->hidden[0])
		err = give_hidden_name(file);
	if (!err)
		err = give_name(file, text_basename(path), flags & ATOMIC_FILE_KEEP);
	if (!err)
		file->hidden[0] = '\0';
	return err;
}

void atomic_file_close(struct atomic_file *file)
{
	if (file->hidden[0])
		(void)unlinkat(file->dir_fd, file->hidden, 0);
	file->hidden[0] = '\0';
	file_close(&file->fd);
	file_close(&file->dir_fd);
}

int atomic_file_write(const char *path, const void *data, size_t size, unsigned int flags)
{
	struct atomic_file file;
	int err = atomic_file_open(&file, path);

	if (!err)
		err = file_write_all(file.fd, data, size);
	if (!err)
		err = atomic_file_commit(&file, path, flags);
	atomic_file_close(&file);
	return err;
}
