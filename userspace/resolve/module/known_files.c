#include "resolve/module/known_files.h"

#include <linux/magic.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"

#define MAX_FILES 1024

/* Closing an inotify descriptor takes the kernel milliseconds: a short run does without. */
#define VISITS_BEFORE_WATCH 3

struct known_file {
	struct file_identity identity;
	uint64_t seen;
	unsigned int visits;
	int watch;
};

void known_files_init(struct known_files *known)
{
	*known = (struct known_files){ .inotify = -1 };
}

void known_files_free(struct known_files *known)
{
	table_for_each(slot, &known->files)
		free(slot->value);
	table_free(&known->files);
	file_close(&known->inotify);
}

static uint64_t key_of(const struct module_source *source)
{
	uint64_t key = hash_bytes(source->path, strlen(source->path));

	return hash_mix(hash_mix(hash_mix(key, source->device), source->inode),
			source->inode_generation);
}

static bool drop_if_told_of(void *value, void *context)
{
	const struct inotify_event *event = context;
	struct known_file *file = value;

	if (!(event->mask & IN_Q_OVERFLOW) && file->watch != event->wd)
		return false;
	free(file);
	return true;
}

/* The events of a watch on a file have no name after them. */
static void read_changes(struct known_files *known)
{
	struct inotify_event event;

	while (known->inotify >= 0 && read(known->inotify, &event, sizeof(event)) > 0) {
		table_remove_if(&known->files, drop_if_told_of, &event);
		known->changes++;
	}
}

const struct file_identity *known_files_get(struct known_files *known,
					    const struct module_source *source)
{
	const struct known_file *file;

	read_changes(known);
	file = table_get(&known->files, key_of(source));
	if (!file || module_file_is_vdso(source))
		return file ? &file->identity : NULL;
	/* On btrfs, a file and its changed snapshot have the same device, inode and generation. */
	if (file->identity.file_system == BTRFS_SUPER_MAGIC ||
	    (file->watch < 0 && source->time > file->seen) ||
	    file_time_is_after(file->identity.changed, source->time))
		return NULL;
	return &file->identity;
}

struct known_files_ticket known_files_ticket(struct known_files *known,
					     const struct module_source *source)
{
	const struct known_file *file = table_get(&known->files, key_of(source));
	bool popular = file && file->visits >= VISITS_BEFORE_WATCH;

	if (popular && known->inotify < 0)
		known->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	return (struct known_files_ticket){ clock_monotonic(), known->changes,
					    popular ? known->inotify : -1 };
}

/* inotify does not hear of changes that are made on another host, or behind FUSE. */
static bool is_local(uint32_t file_system)
{
	switch (file_system) {
	case EXT4_SUPER_MAGIC:
	case XFS_SUPER_MAGIC:
	case F2FS_SUPER_MAGIC:
	case TMPFS_MAGIC:
	case OVERLAYFS_SUPER_MAGIC:
	case SQUASHFS_MAGIC:
	case EROFS_SUPER_MAGIC_V1:
		return true;
	default:
		return false;
	}
}

int known_files_watch(int inotify, const struct module_file *file)
{
	/* A write through a mapping shows only when the file is closed. */
	uint32_t events = IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB | IN_DELETE_SELF | IN_ONESHOT;
	struct stat status;
	char link[32];
	int watch;

	if (!is_local(file->identity.file_system) ||
	    text_format(link, sizeof(link), "/proc/self/fd/%d", file->fd))
		return -1;
	watch = inotify_add_watch(inotify, link, events);
	return !fstat(file->fd, &status) && file_identity_is_of(&file->identity, &status) ? watch :
											    -1;
}

static bool drop_unwatched(void *value, void *context)
{
	struct known_file *file = value;

	(void)context;
	if (file->watch >= 0)
		return false;
	free(file);
	return true;
}

static bool drop_any(void *value, void *context)
{
	const struct known_files *known = context;

	inotify_rm_watch(known->inotify, ((struct known_file *)value)->watch);
	free(value);
	return true;
}

static struct known_file *add_file(struct known_files *known, uint64_t key)
{
	struct known_file *file = calloc(1, sizeof(*file));

	if (known->files.count >= MAX_FILES) {
		table_remove_if(&known->files, drop_unwatched, NULL);
		if (known->files.count >= MAX_FILES / 2)
			table_remove_if(&known->files, drop_any, known);
	}
	if (file && !table_put(&known->files, key, file))
		return file;
	free(file);
	return NULL;
}

void known_files_put(struct known_files *known, const struct module_source *source,
		     const struct known_files_ticket *ticket, const struct file_identity *identity,
		     int watch)
{
	struct known_file *file = table_get(&known->files, key_of(source));

	/* News of this watch may have been read, and passed over, before its number was known. */
	if (watch >= 0 && ticket->changes != known->changes) {
		inotify_rm_watch(known->inotify, watch);
		watch = -1;
	}
	if (!file)
		file = add_file(known, key_of(source));
	if (!file)
		return;
	if (file->visits && watch < 0 && file_identity_equal(&file->identity, identity))
		watch = file->watch;
	*file = (struct known_file){ *identity, ticket->time, file->visits + 1, watch };
}
