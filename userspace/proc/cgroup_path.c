#include "proc/cgroup_path.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <linux/magic.h>
#include <mntent.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "base/text.h"

static int find_mount(char *mount, size_t size)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char strings[2 * PATH_MAX];
	struct mntent entry;
	int err = -ENOENT;

	while (mounts && err && getmntent_r(mounts, &entry, strings, sizeof(strings)))
		if (!strcmp(entry.mnt_type, "cgroup2"))
			err = text_format(mount, size, "%s", entry.mnt_dir);
	if (mounts)
		endmntent(mounts);
	return err;
}

static int folder_id(const char *folder, uint64_t *id)
{
	struct statfs system;
	struct stat status;

	if (statfs(folder, &system) || stat(folder, &status))
		return -errno;
	*id = status.st_ino;
	return system.f_type == CGROUP2_SUPER_MAGIC && S_ISDIR(status.st_mode) ? 0 : -EMEDIUMTYPE;
}

int cgroup_path_id(const char *path, uint64_t *id)
{
	char mount[PATH_MAX], folder[PATH_MAX];
	int err = folder_id(path, id);

	if (err && !find_mount(mount, sizeof(mount)) &&
	    !text_format(folder, sizeof(folder), "%s/%s", mount, path) && !folder_id(folder, id))
		return 0;
	return err;
}

uint64_t cgroup_path_root_id(void)
{
	char mount[PATH_MAX];
	uint64_t id = 0;

	return find_mount(mount, sizeof(mount)) || folder_id(mount, &id) ? 0 : id;
}

bool cgroup_path_has_name(const char *name)
{
	char mount[PATH_MAX], *roots[] = { mount, NULL };
	bool found = false;
	FTS *walk;

	if (find_mount(mount, sizeof(mount)))
		return false;
	walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
	for (const FTSENT *entry; walk && !found && (entry = fts_read(walk));)
		found = entry->fts_info == FTS_D && !strcmp(entry->fts_name, name);
	if (walk)
		fts_close(walk);
	return found;
}
