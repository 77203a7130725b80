#include "resolve/module_file.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/vdso.h"

#define PROC_PATH_SIZE 96

/* How a file was reached, which decides how much is left to check. */
enum route {
	BY_MAPPING, /* the process maps it now, unless its id or the address was reused */
	BY_OWN_ROOT,
	BY_OTHER_ROOT,
};

struct search {
	struct module_file *file;
	const struct module_source *source;
	int err;
};

void module_file_close(struct module_file *file)
{
	file_close(&file->path_fd);
	file_close(&file->fd);
}

/* Takes over path_fd, which may be a negative errno. */
static int open_located(struct module_file *file, int path_fd)
{
	char magic[SELFMAG];
	struct stat status;
	int err;

	*file = (struct module_file){ .path_fd = path_fd, .fd = -1 };
	if (path_fd < 0)
		return path_fd;
	file->fd = file_open_located(path_fd, &status);
	err = file->fd < 0 ? file->fd : file_identity_read(file->fd, &file->identity);
	if (err) {
		module_file_close(file);
		return err;
	}
	file->is_elf =
		pread(file->fd, magic, SELFMAG, 0) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
	file->is_jit_memory = !file->is_elf && !status.st_nlink;
	return 0;
}

/* Each copy is a new file, so it goes by its contents alone. */
static int open_vdso(struct module_file *file, int copy)
{
	int err = open_located(file, copy);

	if (err)
		return err;
	file->identity = (struct file_identity){ .size = file->identity.size };
	err = file_crc(file->fd, file->identity.size, &file->identity.head_crc);
	if (err)
		module_file_close(file);
	return err;
}

static bool has_path(const struct module_file *file, const char *path)
{
	char real[PATH_MAX];

	return !file_real_path(file->path_fd, real) && text_starts_with(real, path) &&
	       (!real[strlen(path)] || !strcmp(real + strlen(path), " (deleted)"));
}

/*
 * stat(2) may show another device than perf does: btrfs has one for each subvolume. On overlayfs
 * perf may tell of the file underneath, whose number stat shows with a layer's in the high bits,
 * or not at all once the file has been copied up.
 */
static bool has_inode(const struct module_file *file, const struct module_source *source,
		      enum route route)
{
	const struct file_identity *identity = &file->identity;

	if (identity->file_system == OVERLAYFS_SUPER_MAGIC)
		return (uint32_t)identity->inode == (uint32_t)source->inode ||
		       (route == BY_MAPPING && has_path(file, source->path));
	if (identity->inode != source->inode)
		return false;
	return identity->device == source->device || identity->file_system == BTRFS_SUPER_MAGIC ||
	       route == BY_OWN_ROOT || (route == BY_MAPPING && has_path(file, source->path));
}

/* ext4 and XFS give a deleted file's inode number to the next new one, with a new generation. */
static bool has_generation(const struct module_file *file, const struct module_source *source)
{
	uint32_t type = file->identity.file_system;
	unsigned long generation = 0;

	if (!source->inode_generation ||
	    (type != EXT4_SUPER_MAGIC && type != XFS_SUPER_MAGIC && type != BTRFS_SUPER_MAGIC))
		return true;
	return ioctl(file->fd, FS_IOC_GETVERSION, &generation) ||
	       (uint32_t)generation == (uint32_t)source->inode_generation;
}

/* Deleting a file sets its ctime too, and only `cp -p` and the like set its mtime back. */
static bool was_rewritten(const struct module_file *file, const struct module_source *source,
			  enum route route)
{
	return file_time_is_after(file->identity.changed, source->time) &&
	       (route != BY_MAPPING || file_time_is_after(file->identity.modified, source->time));
}

static bool try_file(struct search *search, int path_fd, enum route route)
{
	struct module_file *file = search->file;
	int err = open_located(file, path_fd);

	if (err == -EACCES || err == -EPERM)
		search->err = -EACCES;
	if (err == -EMFILE || err == -ENFILE || err == -ENOMEM)
		search->err = -ENOMEM;
	if (err)
		return false;
	if (has_inode(file, search->source, route) && has_generation(file, search->source) &&
	    (file->is_jit_memory || !was_rewritten(file, search->source, route)))
		return true;
	module_file_close(file);
	return false;
}

static int locate(const char *path, int flags)
{
	int fd = open(path, flags | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

static int locate_in_proc(pid_t tid, const char *name, int flags)
{
	char path[PROC_PATH_SIZE];

	if (text_format(path, sizeof(path), "/proc/%d/%s", tid, name))
		return -ENAMETOOLONG;
	return locate(path, flags);
}

static bool try_range(struct search *search, uint64_t start, uint64_t end)
{
	char name[PROC_PATH_SIZE];

	return !text_format(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, start, end) &&
	       try_file(search, locate_in_proc(search->source->tid, name, O_PATH), BY_MAPPING);
}

/* mprotect(2) and mmap(2) split and merge mappings, and map_files wants the exact bounds. */
static bool try_overlapping_ranges(struct search *search)
{
	int fd = locate_in_proc(search->source->tid, "map_files", O_RDONLY | O_DIRECTORY);
	DIR *ranges = fd < 0 ? NULL : fdopendir(fd);
	bool found = false;

	if (!ranges) {
		file_close(&fd);
		return false;
	}
	for (const struct dirent *entry; !found && (entry = readdir(ranges));) {
		char *rest;
		uint64_t start = strtoull(entry->d_name, &rest, 16);
		uint64_t end = *rest == '-' ? strtoull(rest + 1, NULL, 16) : 0;

		if (start >= search->source->end)
			break;
		found = end > search->source->start && try_range(search, start, end);
	}
	closedir(ranges);
	return found;
}

/* Takes over `root`, which may be a negative errno. */
static bool try_root(struct search *search, int root, enum route route)
{
	int path_fd = root < 0 ? root : file_locate_in_root(root, search->source->path);

	file_close(&root);
	return try_file(search, path_fd, route);
}

int module_file_find(struct module_file *file, const struct module_source *source)
{
	struct search search = { file, source, -ENOENT };

	if (module_file_is_vdso(source))
		return open_vdso(file, vdso_copy());
	if (try_range(&search, source->start, source->end) ||
	    try_root(&search, locate_in_proc(source->tid, "root", O_PATH), BY_OWN_ROOT) ||
	    try_root(&search, locate("/", O_PATH), BY_OTHER_ROOT) ||
	    try_root(&search, locate_in_proc(source->parent, "root", O_PATH), BY_OTHER_ROOT) ||
	    try_file(&search, locate_in_proc(source->tid, "exe", O_PATH), BY_MAPPING) ||
	    try_overlapping_ranges(&search))
		return 0;
	return search.err;
}

int module_file_reopen(struct module_file *file, const struct module_source *source, int path_fd)
{
	int copy = fcntl(path_fd, F_DUPFD_CLOEXEC, 0);

	if (copy < 0)
		return -ENOMEM;
	return module_file_is_vdso(source) ? open_vdso(file, copy) : open_located(file, copy);
}

bool module_file_is_unchanged(const struct module_file *file)
{
	struct file_identity now;

	return !file->identity.inode || (!file_identity_read(file->fd, &now) &&
					 file_identity_same_contents(&now, &file->identity));
}

int module_file_root(const struct module_source *source)
{
	int root = locate_in_proc(source->tid, "root", O_PATH);

	if (root < 0)
		root = locate_in_proc(source->parent, "root", O_PATH);
	return root < 0 ? -1 : root;
}
