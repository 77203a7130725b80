#include "resolve/module/debug_files.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"
#include "base/file_copy.h"
#include "base/text.h"
#include "binary/elf/indexer.h"
#include "binary/index/index.h"
#include "resolve/module/elf_copy.h"
#include "resolve/module/module_file.h"

#define DEBUG_ROOT "/usr/lib/debug"
#define MAX_CRC_SIZE (8 * GIB)

struct candidate {
	int fd;
	bool by_name; /* and not by build id */
	struct file_identity identity;
	char real_path[PATH_MAX];
};

struct candidates {
	const struct debug_search *search;
	int roots[2]; /* the process's, unless it is the same as ours; ours */
	struct candidate items[DEBUG_FILES_MAX];
	size_t count;
	bool has_distrusted;
	int err; /* why a file may have been missed */
};

struct place {
	int root;
	bool by_name;
	uid_t cache_owner; /* of the debuginfod cache that this is in, or else root */
	bool in_cache;
};

static bool same_file(int a, int b)
{
	struct statx left, right;
	unsigned int mask = STATX_INO | STATX_MNT_ID;

	return !statx(a, "", AT_EMPTY_PATH, mask, &left) &&
	       !statx(b, "", AT_EMPTY_PATH, mask, &right) && left.stx_ino == right.stx_ino &&
	       left.stx_mnt_id == right.stx_mnt_id;
}

static void candidates_start(struct candidates *list, const struct debug_search *search)
{
	list->search = search;
	list->roots[0] = module_file_root(search->source);
	list->roots[1] = open("/", O_PATH | O_CLOEXEC);
	list->err = list->roots[1] < 0 ? -errno : 0;
	if (same_file(list->roots[0], list->roots[1]))
		file_close(&list->roots[0]);
	list->count = 0;
	list->has_distrusted = false;
}

static void close_roots(struct candidates *list)
{
	file_close(&list->roots[0]);
	file_close(&list->roots[1]);
}

static void candidates_end(struct candidates *list)
{
	close_roots(list);
	while (list->count)
		file_close(&list->items[--list->count].fd);
}

/* A symlink could lead into a folder that is closed to the one who made it. */
static bool is_public(const struct candidates *list, const struct place *place, int fd,
		      const struct stat *status, const char *path)
{
	char real[PATH_MAX];

	return (status->st_mode & S_IROTH) && !file_real_path(fd, real) &&
	       (!strcmp(real, path) ||
		(place->root == list->roots[1] && text_starts_with(real, DEBUG_ROOT "/")));
}

static bool is_trusted(const struct candidates *list, const struct place *place, int fd,
		       const struct stat *status, const char *path)
{
	const struct debug_search *search = list->search;

	if (place->in_cache)
		return status->st_uid == place->cache_owner && !(status->st_mode & S_IWOTH) &&
		       (search->trusts_caches || search->owner == 0 ||
			search->owner == place->cache_owner);
	if ((status->st_mode & S_IWOTH) ||
	    ((status->st_mode & S_IWGRP) && status->st_gid && status->st_gid != search->writers))
		return false;
	return status->st_uid == search->owner ||
	       (status->st_uid == 0 && is_public(list, place, fd, status, path));
}

static bool is_listed(const struct candidates *list, const struct file_identity *identity)
{
	for (size_t i = 0; i < list->count; i++)
		if (file_identity_equal(&list->items[i].identity, identity))
			return true;
	return false;
}

/* Returns `result`. */
static int note_failure(struct candidates *list, int result)
{
	if (result == -EMFILE || result == -ENFILE || result == -ENOMEM)
		list->err = result;
	return result;
}

static void consider(struct candidates *list, const struct place *place, const char *path)
{
	struct candidate found = { .by_name = place->by_name };
	int located = place->root < 0 ? -1 : file_locate_in_root(place->root, path);
	struct stat status;

	if (note_failure(list, located) < 0)
		return;
	found.fd = note_failure(list, file_open_located(located, &status));
	close(located);
	if (found.fd >= 0 && !is_trusted(list, place, found.fd, &status, path)) {
		/* A cache is tried for each user whose it may be. */
		list->has_distrusted |= !place->in_cache;
		file_close(&found.fd);
	}
	if (found.fd >= 0 && list->count < DEBUG_FILES_MAX && status.st_size &&
	    !file_identity_read(found.fd, &found.identity) && !is_listed(list, &found.identity) &&
	    !file_real_path(found.fd, found.real_path))
		list->items[list->count++] = found;
	else
		file_close(&found.fd);
}

static void consider_in_roots(struct candidates *list, bool by_name, const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(list->roots); i++)
		consider(list, &(struct place){ .root = list->roots[i], .by_name = by_name }, path);
}

static void consider_cached(struct candidates *list, uid_t owner, const char *base,
			    const char *folder, const char *id)
{
	struct place place = { .root = list->roots[1], .cache_owner = owner, .in_cache = true };
	char path[PATH_MAX], absolute[PATH_MAX];

	if (base && *base && *base != '/')
		base = realpath(base, absolute);
	if (base && !text_format(path, sizeof(path), "%s%s/%s/debuginfo", base, folder, id))
		consider(list, &place, path);
}

static void consider_user(struct candidates *list, uid_t user, const char *home, const char *id)
{
	consider_cached(list, user, getenv("DEBUGINFOD_CACHE_PATH"), "", id);
	consider_cached(list, user, getenv("XDG_CACHE_HOME"), "/debuginfod_client", id);
	consider_cached(list, user, home, "/.cache/debuginfod_client", id);
	consider_cached(list, user, home, "/.debuginfod_client_cache", id);
}

/* Not getpwuid(3): it loads plug-ins, which may go to the network. */
static void consider_sudo_user(struct candidates *list, const char *id)
{
	const char *number = getenv("SUDO_UID"), *home = getenv("SUDO_HOME");
	uid_t user = number ? strtoul(number, NULL, 10) : 0;
	FILE *users = user && !home ? fopen("/etc/passwd", "re") : NULL;

	for (const struct passwd *entry; users && !home && (entry = fgetpwent(users));)
		if (entry->pw_uid == user)
			home = entry->pw_dir;
	if (user)
		consider_user(list, user, home ? home : getenv("HOME"), id);
	if (users)
		(void)fclose(users);
}

static void find_by_id(struct candidates *list, const char *id)
{
	char path[PATH_MAX];

	if (!*id ||
	    text_format(path, sizeof(path), DEBUG_ROOT "/.build-id/%.2s/%s.debug", id, id + 2))
		return;
	consider_in_roots(list, false, path);
	consider_user(list, geteuid(), getenv("HOME") ?: "", id);
	consider_sudo_user(list, id);
}

size_t debug_files_by_id(const char *build_id, int fds[DEBUG_FILES_MAX])
{
	const struct debug_search search = { .source = &(struct module_source){ 0 } };
	struct candidates list;

	candidates_start(&list, &search);
	find_by_id(&list, build_id);
	close_roots(&list);
	for (size_t i = 0; i < list.count; i++)
		fds[i] = list.items[i].fd;
	return list.count;
}

/* Considers prefix/FOLDER/infix/name, where FOLDER is the one that `beside` is in. */
static void find_beside(struct candidates *list, const char *prefix, const char *beside,
			const char *infix, const char *name)
{
	int folder_size = (int)(text_basename(beside) - beside);
	char path[PATH_MAX];

	if (*name && !text_format(path, sizeof(path), "%s%.*s%s%s", prefix, folder_size, beside,
				  infix, name))
		consider_in_roots(list, true, path);
}

static void find_debug_files(struct candidates *list, const struct debug_search *search)
{
	const char *name = search->links->debug_name, *path = search->source->path;

	candidates_start(list, search);
	find_by_id(list, search->links->build_id);
	if (strcmp(name, text_basename(path)) != 0)
		find_beside(list, "", path, "", name);
	find_beside(list, "", path, ".debug/", name);
	find_beside(list, DEBUG_ROOT, path, "", name);
	/* Packages from before /usr was merged know the file as /lib/x or /bin/x. */
	if (text_starts_with(path, "/usr/"))
		find_beside(list, DEBUG_ROOT, path + strlen("/usr"), "", name);
}

static uint32_t stamp_of(const struct candidates *list)
{
	uint32_t stamp = list->has_distrusted;

	for (size_t i = 0; i < list->count; i++)
		stamp = crc32(stamp, (const void *)&list->items[i].identity,
			      sizeof(struct file_identity));
	return stamp;
}

uint32_t debug_files_stamp(const struct debug_search *search)
{
	struct candidates list;
	uint32_t stamp;

	find_debug_files(&list, search);
	stamp = stamp_of(&list);
	candidates_end(&list);
	return stamp;
}

static bool matches(const struct candidate *candidate, const struct elf_links *found,
		    const struct elf_links *binary)
{
	uint32_t crc;

	/* A build id can be anything that the linker was told to make it. */
	if (binary->text_size &&
	    (found->text_address != binary->text_address || found->text_size != binary->text_size))
		return false;
	if (!candidate->by_name)
		return !strcmp(found->build_id, binary->build_id);
	return candidate->identity.size <= MAX_CRC_SIZE &&
	       !file_crc(candidate->fd, candidate->identity.size, &crc) && crc == binary->debug_crc;
}

/* Puts copies in the place of files whose mounts somebody may want to unmount. */
static int release_mounts(struct candidates *list, bool lines)
{
	enum elf_copy_extent extent = lines ? ELF_COPY_FOR_LINES : ELF_COPY_FOR_NAMES;
	struct elf_copy_budget budget = { ELF_COPY_MAX_BYTES, NEVER };
	int err = list->err;

	close_roots(list);
	for (struct candidate *file = list->items; !err && file < list->items + list->count;
	     file++) {
		if (!file_mount_is_permanent(file->fd))
			err = elf_copy(&file->fd, &file->identity,
				       file->by_name ? ELF_COPY_WHOLE : extent, &budget);
		if (err == -E2BIG)
			err = 0;
	}
	return err;
}

/* What take_match() has found. */
struct match {
	struct elf_links links;
	char path[PATH_MAX];
};

/* Takes the first file that matches out of the list, as *fd, and ends the list. */
static int take_match(struct candidates *list, bool lines, const struct elf_links *wanted, int *fd,
		      struct match *match)
{
	int err = release_mounts(list, lines);

	for (struct candidate *file = list->items;
	     !err && *fd < 0 && file < list->items + list->count; file++) {
		err = indexer_read_links(file->fd, &match->links);
		if (!err && matches(file, &match->links, wanted)) {
			memcpy(match->path, file->real_path, sizeof(match->path));
			*fd = file->fd;
			file->fd = -1;
		}
		if (indexer_blames_file(err))
			err = 0;
	}
	candidates_end(list);
	return err;
}

/* `links` and `path` are those of the file that has the DWARF. */
static int open_alt_file(const struct debug_search *search, const struct elf_links *links,
			 const char *path, int *fd)
{
	struct elf_links wanted = { 0 };
	struct candidates list;
	struct match found;

	memcpy(wanted.build_id, links->alt_build_id, sizeof(wanted.build_id));
	candidates_start(&list, search);
	find_by_id(&list, wanted.build_id);
	find_beside(&list, "", links->alt_path[0] == '/' ? "" : path, "", links->alt_path);
	for (size_t i = 0; i < list.count; i++)
		list.items[i].by_name = false;
	return take_match(&list, true, &wanted, fd, &found);
}

int debug_files_open(const struct debug_search *search, struct index_inputs *inputs,
		     uint64_t *stamp)
{
	const struct elf_links *dwarf = search->links;
	const char *dwarf_path = search->source->path;
	struct candidates list;
	struct match debug;
	unsigned int flaw;
	int err;

	find_debug_files(&list, search);
	*stamp = stamp_of(&list);
	flaw = list.has_distrusted ? INDEX_FLAW_DEBUG_DISTRUSTED : 0;
	if (list.count)
		flaw = INDEX_FLAW_DEBUG_MISMATCH;
	err = take_match(&list, inputs->lines, search->links, &inputs->debug_fd, &debug);
	if (inputs->debug_fd < 0) {
		inputs->flaws |= flaw;
	} else if (!dwarf->has_dwarf) {
		dwarf = &debug.links;
		dwarf_path = debug.path;
	}
	if (!err && inputs->lines && dwarf->has_dwarf && dwarf->alt_build_id[0]) {
		err = open_alt_file(search, dwarf, dwarf_path, &inputs->alt_fd);
		if (inputs->alt_fd < 0) {
			inputs->lines = false;
			inputs->flaws |= INDEX_FLAW_NO_LINES;
		}
	}
	return err;
}
