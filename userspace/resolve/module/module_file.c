#include "resolve/module/module_file.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/worker/memory_file.h"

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

/* A memfd with our own vDSO, which every 64-bit process shares. Its section headers come last. */
static int vdso_copy(void)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const Elf64_Ehdr *image = (const void *)getauxval(AT_SYSINFO_EHDR);

	return image ? memory_file_of(image, image->e_shoff + image->e_shnum * sizeof(Elf64_Shdr)) :
		       -ENOENT;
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

/*
 * A new ctime is the only trace that `cp -p` leaves. So it passes for harmless only if the file has
 * lost its name, which sets the ctime too.
 */
static bool was_moved(const struct module_file *file, const struct module_source *source)
{
	char real[PATH_MAX];

	return !file_real_path(file->fd, real) &&
	       (text_ends_with(real, " (deleted)") || !text_ends_with(real, source->path));
}

static bool was_rewritten(const struct module_file *file, const struct module_source *source,
			  enum route route)
{
	return file_time_is_after(file->identity.changed, source->time) &&
	       (route != BY_MAPPING || file_time_is_after(file->identity.modified, source->time) ||
		!was_moved(file, source));
}

static bool may_read_any_file(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return !syscall(SYS_capget, &header, data) &&
	       (data[0].effective & (1 << CAP_DAC_OVERRIDE | 1 << CAP_DAC_READ_SEARCH));
}

/* Each way to the file may fail in its own way. The most telling error has the highest rank. */
static int rank_of(int err)
{
	switch (err) {
	case -ENOENT:
	case -ESRCH:
	case -ENOTDIR:
	case -ELOOP:
	case -EXDEV:
	case -ENAMETOOLONG:
	case -EBADFD:
	case -EAGAIN:
		return 0;
	case -EACCES:
	case -EPERM:
		return 1;
	case -EKEYREJECTED:
		return 2;
	default:
		return 3;
	}
}

static bool try_file(struct search *search, int path_fd, enum route route)
{
	struct module_file *file = search->file;
	int err = open_located(file, path_fd);

	if (!err &&
	    !(has_inode(file, search->source, route) && has_generation(file, search->source)))
		err = -ENOENT;
	if (!err && !file->is_jit_memory && was_rewritten(file, search->source, route))
		err = -ESTALE;
	if (!err)
		return true;
	if (err == -EACCES && may_read_any_file())
		err = -EKEYREJECTED;
	if (rank_of(err) > rank_of(search->err))
		search->err = err;
	module_file_close(file);
	return false;
}

static int locate(const char *path, int flags)
{
	int fd = open(path, flags | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

/* A refusal here is -EPERM: it is for want of the right to trace, and not to read a file. */
static int locate_in_proc(pid_t tid, const char *name, int flags)
{
	char path[PROC_PATH_SIZE];
	int fd;

	if (text_format(path, sizeof(path), "/proc/%d/%s", tid, name))
		return -ENAMETOOLONG;
	fd = locate(path, flags);
	return fd == -EACCES ? -EPERM : fd;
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

/* map_files needs the lock on the process's memory, and a process that hangs may hold that. */
static bool try_without_waiting(struct search *search)
{
	int root = locate_in_proc(search->source->tid, "root", O_PATH);
	int path_fd = root < 0 ? root : file_locate_cached(root, search->source->path);

	file_close(&root);
	return try_file(search, path_fd, BY_OTHER_ROOT);
}

int module_file_find(struct module_file *file, const struct module_source *source)
{
	struct search search = { file, source, -ENOENT };

	if (module_file_is_vdso(source))
		return open_vdso(file, vdso_copy());
	if (try_without_waiting(&search) || try_range(&search, source->start, source->end) ||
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

bool module_file_is_still(const struct module_file *file, const struct module_source *source,
			  const struct file_identity *identity)
{
	struct file_identity now;

	if (module_file_is_vdso(source))
		return true;
	return !file_identity_read(file->fd, &now) &&
	       (file_identity_equal(&now, identity) ||
		(file_identity_looks_alike(&now, identity) && was_moved(file, source)));
}

int module_file_root(const struct module_source *source)
{
	int root = locate_in_proc(source->tid, "root", O_PATH);

	if (root < 0)
		root = locate_in_proc(source->parent, "root", O_PATH);
	return root < 0 ? -1 : root;
}
