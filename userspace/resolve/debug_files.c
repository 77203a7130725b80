#include "resolve/debug_files.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/index.h"
#include "binary/indexer.h"
#include "resolve/file_identity.h"

#define DEBUG_ROOT "/usr/lib/debug"
#define MAX_CANDIDATES 12
#define MAX_CRC_SIZE (8 * GIB)

struct candidate {
	int fd;
	bool by_name; /* and not by build id */
	struct file_identity identity;
};

struct candidates {
	const struct debug_search *search;
	int roots[2]; /* the process's, unless it is the same as ours; ours */
	struct candidate items[MAX_CANDIDATES];
	size_t count;
	bool has_distrusted;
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
	int ours = open("/", O_PATH | O_CLOEXEC);

	list->search = search;
	list->roots[0] = same_file(search->root_fd, ours) ? -1 : search->root_fd;
	list->roots[1] = ours;
	list->count = 0;
	list->has_distrusted = false;
}

static void candidates_end(struct candidates *list)
{
	file_close(&list->roots[1]);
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
		       (search->owner == 0 || search->owner == place->cache_owner);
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

static void consider(struct candidates *list, const struct place *place, const char *path)
{
	struct candidate found = { .by_name = place->by_name };
	int located = place->root < 0 ? -1 : file_locate_in_root(place->root, path);
	struct stat status;

	if (located < 0)
		return;
	found.fd = file_open_located(located, &status);
	close(located);
	if (found.fd >= 0 && !is_trusted(list, place, found.fd, &status, path)) {
		/* A cache is tried for each user whose it may be. */
		list->has_distrusted |= !place->in_cache;
		file_close(&found.fd);
	}
	if (found.fd >= 0 && list->count < MAX_CANDIDATES && status.st_size &&
	    !file_identity_read(found.fd, &found.identity) && !is_listed(list, &found.identity))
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
	char path[PATH_MAX];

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
	consider_user(list, geteuid(), getenv("HOME"), id);
	consider_sudo_user(list, id);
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
	const char *name = search->links->debug_name, *path = search->path;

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

uint32_t debug_files_stamp(const struct debug_search *search)
{
	struct candidates list;
	uint32_t stamp;

	find_debug_files(&list, search);
	stamp = list.has_distrusted;
	for (size_t i = 0; i < list.count; i++)
		stamp = crc32(stamp, (const void *)&list.items[i].identity,
			      sizeof(struct file_identity));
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

/* Takes the first file that matches out of the list. Gives -ENOENT or -ECHILD if none does. */
static int take_match(struct candidates *list, const struct elf_links *wanted,
		      struct elf_links *found)
{
	for (size_t i = 0; i < list->count; i++) {
		int fd = list->items[i].fd, err = indexer_read_links(fd, found);

		if (err == -ECHILD)
			return err;
		if (!err && matches(&list->items[i], found, wanted)) {
			list->items[i].fd = -1;
			return fd;
		}
	}
	return -ENOENT;
}

/* `links` are those of `dwarf_fd`. */
static int open_alt_file(const struct debug_search *search, int dwarf_fd,
			 const struct elf_links *links)
{
	struct elf_links wanted = { 0 }, found;
	char beside[PATH_MAX] = "";
	struct candidates list;
	int fd;

	memcpy(wanted.build_id, links->alt_build_id, sizeof(wanted.build_id));
	candidates_start(&list, search);
	find_by_id(&list, wanted.build_id);
	if (links->alt_path[0] == '/' || !file_real_path(dwarf_fd, beside))
		find_beside(&list, "", beside, "", links->alt_path);
	for (size_t i = 0; i < list.count; i++)
		list.items[i].by_name = false;
	fd = take_match(&list, &wanted, &found);
	candidates_end(&list);
	return fd;
}

int debug_files_open(const struct debug_search *search, struct index_inputs *inputs)
{
	const struct elf_links *dwarf = search->links;
	struct candidates list;
	struct elf_links debug;
	int dwarf_fd = inputs->fd;

	find_debug_files(&list, search);
	inputs->debug_fd = take_match(&list, search->links, &debug);
	if (inputs->debug_fd < 0 && list.count)
		inputs->flaws |= INDEX_FLAW_DEBUG_MISMATCH;
	else if (inputs->debug_fd < 0 && list.has_distrusted)
		inputs->flaws |= INDEX_FLAW_DEBUG_DISTRUSTED;
	candidates_end(&list);
	if (inputs->debug_fd >= 0 && !dwarf->has_dwarf) {
		dwarf = &debug;
		dwarf_fd = inputs->debug_fd;
	}
	if (inputs->lines && dwarf->alt_build_id[0]) {
		inputs->alt_fd = open_alt_file(search, dwarf_fd, dwarf);
		if (inputs->alt_fd < 0) {
			inputs->lines = false;
			inputs->flaws |= INDEX_FLAW_NO_LINES;
		}
	}
	return inputs->debug_fd == -ECHILD || inputs->alt_fd == -ECHILD ? -ECHILD : 0;
}
