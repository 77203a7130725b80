#include "resolve/module/index_cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "base/worker/cache_dir.h"
#include "binary/index/index.h"

#define SUFFIX ".index"
#define NAME_SIZE 64
#define TOUCH_AFTER_SECONDS 3600

/* It follows the index, and a CRC-32 of both follows it. */
struct trailer {
	struct index_key key;
	struct index_origin origin;
	char version[32];
};

/* The inode is in the name and its times are not, so a file that is rewritten has one index. */
static int name_of(const struct index_key *key, char name[NAME_SIZE])
{
	const struct file_identity *identity = &key->identity;

	return text_format(name, NAME_SIZE, "%" PRIx64 "-%" PRIx64 "%s" SUFFIX, identity->device,
			   identity->inode ? identity->inode : identity->head_crc,
			   key->lines ? "-lines" : "");
}

static bool is_sound(int fd, off_t size, const struct index_key *key, struct trailer *trailer)
{
	uint32_t stated, crc;
	off_t crc_offset = size - (off_t)sizeof(crc);
	struct index *index = NULL;
	bool sound = pread(fd, trailer, sizeof(*trailer), crc_offset - (off_t)sizeof(*trailer)) ==
			     sizeof(*trailer) &&
		     !memcmp(&trailer->key, key, sizeof(*key)) &&
		     !strncmp(trailer->version, CPROF_VERSION, sizeof(trailer->version)) &&
		     pread(fd, &stated, sizeof(stated), crc_offset) == sizeof(stated) &&
		     !file_crc(fd, crc_offset, &crc) && crc == stated && !index_open(fd, &index);

	index_close(index);
	return sound;
}

int index_cache_open(const char *dir, const struct index_key *key, struct index_origin *origin)
{
	struct trailer trailer;
	char name[NAME_SIZE];
	struct stat status;
	int fd = name_of(key, name) ? -ENAMETOOLONG : cache_dir_open_file(dir, name);

	if (fd < 0)
		return fd;
	if (fstat(fd, &status) || !is_sound(fd, status.st_size, key, &trailer)) {
		close(fd);
		return -EBADMSG;
	}
	/* The mtime tells eviction when the file was last used: many mounts keep no atime. */
	if (time(NULL) - status.st_mtime > TOUCH_AFTER_SECONDS)
		(void)futimens(fd, NULL);
	*origin = trailer.origin;
	elf_links_sanitize(&origin->links);
	return fd;
}

struct cached_file {
	struct timespec used;
	uint64_t size;
	char name[NAME_SIZE];
};

static int compare_newest_first(const void *left, const void *right)
{
	const struct timespec *a = &((const struct cached_file *)left)->used;
	const struct timespec *b = &((const struct cached_file *)right)->used;

	return a->tv_sec != b->tv_sec ? COMPARE(b->tv_sec, a->tv_sec) :
					COMPARE(b->tv_nsec, a->tv_nsec);
}

static void evict(const char *dir)
{
	int fd = cache_dir_open(dir);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	ARRAY(struct cached_file) files = { 0 };
	uint64_t bytes = 0;

	if (!folder) {
		file_close(&fd);
		return;
	}
	for (const struct dirent *entry; (entry = readdir(folder));) {
		struct cached_file file;
		struct stat status;

		if (!text_ends_with(entry->d_name, SUFFIX) ||
		    text_format(file.name, sizeof(file.name), "%s", entry->d_name) ||
		    fstatat(fd, file.name, &status, AT_SYMLINK_NOFOLLOW))
			continue;
		file.used = status.st_mtim;
		file.size = status.st_size;
		if (array_push(&files, file))
			break;
	}
	array_sort(&files, compare_newest_first);
	for (size_t i = 0; i < files.count; i++) {
		bytes += files.items[i].size;
		if (i >= INDEX_CACHE_MAX_FILES || bytes > INDEX_CACHE_MAX_BYTES)
			(void)unlinkat(fd, files.items[i].name, 0);
	}
	array_free(&files);
	closedir(folder);
}

static int append_trailer(int fd, const struct index_key *key, const struct index_origin *origin)
{
	struct trailer trailer = { *key, *origin, CPROF_VERSION };
	off_t size = lseek(fd, 0, SEEK_END);
	int err = size < 0 ? -errno : file_write_all(fd, &trailer, sizeof(trailer));
	uint32_t crc = 0;

	if (!err)
		err = file_crc(fd, size + sizeof(trailer), &crc);
	return err ? err : file_write_all(fd, &crc, sizeof(crc));
}

int index_cache_store(const char *dir, const struct index_key *key,
		      const struct index_origin *origin, int index_fd)
{
	struct index_origin stored;
	char name[NAME_SIZE];
	int err = dir ? name_of(key, name) : -ENOENT, fd;

	if (!err)
		err = append_trailer(index_fd, key, origin);
	if (!err)
		err = cache_dir_publish(dir, name, index_fd);
	if (err)
		return err;
	/* Another cprof may have stored another file under that name since. */
	fd = index_cache_open(dir, key, &stored);
	evict(dir);
	return fd;
}
