#include "resolve/perf_map_locate.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "proc/proc_file.h"

#define PATH_ROOM 64

/* The times of files lag behind the clock by up to a tick. */
#define TICK_SLACK (20 * MILLISECOND)

/* A launcher may write the map of the program that it is about to execute. */
#define EXEC_SLACK (100 * MILLISECOND)

/* The times of clock_wall() between which the process can have written its map. */
struct lifetime {
	uint64_t start, exec, end;
};

static uint64_t nanoseconds(struct timespec time)
{
	return time.tv_sec < 0 ? 0 : time.tv_sec * SECOND + time.tv_nsec;
}

uint64_t perf_map_locate_written_at(const struct stat *status)
{
	return nanoseconds(status->st_mtim);
}

/* When the process that has this pid now was started, by clock_wall(); 0 if there is none. */
static uint64_t current_start(pid_t pid)
{
	struct proc_stat stat;

	return proc_stat_read(pid, &stat) ? 0 : clock_wall() - proc_stat_age(&stat);
}

static bool has_mount_namespace(const char *process, uint32_t inode)
{
	char path[PATH_ROOM];
	struct stat status;

	return !text_format(path, sizeof(path), "/proc/%s/ns/mnt", process) &&
	       !stat(path, &status) && status.st_ino == inode;
}

/* Closes `root`. */
static int open_tmp(int root, struct perf_map_place *place)
{
	int tmp = openat(root, "tmp", O_PATH | O_CLOEXEC | O_NOFOLLOW | O_DIRECTORY);
	struct stat status;

	/* A symlink can lead through folders that the process's user may not enter. */
	place->tmp_is_public = tmp >= 0 && !fstat(tmp, &status) && (status.st_mode & S_IXOTH);
	if (tmp < 0)
		tmp = file_locate_in_root(root, "tmp");
	close(root);
	return tmp;
}

static int open_root(pid_t pid, pid_t tid, uid_t *effective_uid)
{
	char path[PATH_ROOM];
	struct stat status;
	int task, root = -1;

	if (text_format(path, sizeof(path), "/proc/%d/task/%d", pid, tid))
		return -1;
	task = open(path, O_PATH | O_CLOEXEC);
	if (task >= 0 && !fstat(task, &status)) {
		*effective_uid = status.st_uid;
		root = openat(task, "root", O_PATH | O_CLOEXEC);
	}
	file_close(&task);
	return root;
}

/* The /tmp of a process that still lives, or a negative number. Narrows its lifetime. */
static int open_live_tmp(struct perf_map_job *job, struct lifetime *life)
{
	const struct perf_map_owner *owner = &job->owner;
	uid_t uid = owner->uid;
	int root = open_root(owner->pid, owner->pid, &uid);
	uint64_t start;

	/* A main thread that has exited has no root. */
	if (root < 0)
		root = open_root(owner->pid, owner->tid, &uid);
	start = current_start(owner->pid);
	if (start > life->start + TICK_SLACK) {
		life->end = MIN(life->end, start);
		file_close(&root);
	} else if (start && start + TICK_SLACK < life->start) {
		/* The monotonic clock stood still while the machine was suspended. */
		life->start = life->exec = start;
	}
	if (root < 0 || !start) {
		file_close(&root);
		return -1;
	}
	job->place.was_seen = job->place.lives = true;
	job->place.effective_uid = uid;
	return open_tmp(root, &job->place);
}

/* That of a process in the same mount namespace: cprof, or init if cprof runs as a service. */
static int open_shared_tmp(struct perf_map_job *job)
{
	const struct perf_map_owner *owner = &job->owner;
	int root = -1;

	if (has_mount_namespace("1", owner->mount_namespace))
		root = open("/proc/1/root", O_PATH | O_CLOEXEC);
	if (root < 0 &&
	    (owner->mount_namespace ? has_mount_namespace("self", owner->mount_namespace) :
				      owner->inner_pid == owner->pid))
		root = open("/", O_PATH | O_CLOEXEC);
	return root < 0 ? -1 : open_tmp(root, &job->place);
}

static void replace_fd(int *place, int fd)
{
	if (fd < 0)
		return;
	file_close(place);
	*place = fd;
}

static bool is_process_user(const struct perf_map_job *job, uid_t uid)
{
	return uid == job->owner.uid || (job->place.was_seen && uid == job->place.effective_uid);
}

static bool is_stale(const struct perf_map_job *job, const struct lifetime *life,
		     const struct stat *status)
{
	/* Some file systems keep whole seconds. */
	uint64_t written = nanoseconds(status->st_mtim) + (status->st_mtim.tv_nsec ? 0 : SECOND);

	/* A step of the clock must not turn a map that is being followed into a stale one. */
	if (status->st_dev == job->progress.device && status->st_ino == job->progress.inode)
		return false;
	return written + TICK_SLACK < life->start || written + EXEC_SLACK < life->exec;
}

/* A link that was removed after we opened it is no longer in the count. */
static bool has_other_links(int fd, const struct stat *status)
{
	char link[PATH_ROOM], path[PATH_MAX] = "";

	if (status->st_nlink != 1)
		return status->st_nlink > 1;
	return text_format(link, sizeof(link), "/proc/self/fd/%d", fd) ||
	       readlink(link, path, sizeof(path) - 1) < 0 || text_ends_with(path, " (deleted)");
}

/*
 * A user can give another's file this name, by a hard link or, in a namespace of their own, by a
 * bind mount. So a file of root's serves another user only if that user can read it anyway.
 */
static enum perf_map_outcome judge(const struct perf_map_job *job, const struct lifetime *life,
				   int fd, const struct stat *status)
{
	const mode_t all_read = S_IRGRP | S_IROTH;

	if (S_ISLNK(status->st_mode))
		return PERF_MAP_IS_SYMLINK;
	if (!S_ISREG(status->st_mode))
		return PERF_MAP_IS_NOT_REGULAR;
	if (is_stale(job, life, status))
		return PERF_MAP_IS_STALE;
	if (status->st_uid && !is_process_user(job, status->st_uid))
		return PERF_MAP_HAS_OTHER_OWNER;
	if (has_other_links(fd, status))
		return PERF_MAP_HAS_HARD_LINKS;
	if (!status->st_uid && job->owner.uid &&
	    !((status->st_mode & all_read) == all_read && job->place.tmp_is_public))
		return PERF_MAP_IS_PRIVATE;
	if ((uint64_t)status->st_size > PERF_MAP_MAX_SIZE)
		return PERF_MAP_IS_TOO_LARGE;
	return PERF_MAP_UNCHANGED;
}

/* What was written after the process's end is the map of the next process with its pid. */
static bool is_of_its_time(int fd, const struct lifetime *life, struct stat *status)
{
	if (fd < 0 || fstat(fd, status))
		return false;
	/* A file server's clock may run ahead of ours. */
	return MIN(nanoseconds(status->st_mtim), clock_wall()) <= life->end;
}

static int open_map(int tmp, pid_t inner_pid)
{
	char name[PATH_ROOM];

	if (tmp < 0 || text_format(name, sizeof(name), "perf-%d.map", inner_pid))
		return -1;
	return openat(tmp, name, O_PATH | O_CLOEXEC | O_NOFOLLOW);
}

bool perf_map_locate(struct perf_map_job *job, int fds[PERF_MAP_FD_KINDS])
{
	const struct perf_map_owner *owner = &job->owner;
	struct lifetime life = { .start = clock_wall_at(owner->start_time),
				 .exec = owner->exec_time ? clock_wall_at(owner->exec_time) : 0,
				 .end = owner->end_time ? clock_wall_at(owner->end_time) : NEVER };
	int *tmp = &fds[PERF_MAP_FD_TMP], *file = &fds[PERF_MAP_FD_FILE], named;
	struct stat status;
	bool found, is_shared;

	job->place.lives = false;
	if (!owner->end_time)
		replace_fd(tmp, open_live_tmp(job, &life));
	is_shared = *tmp < 0;
	if (is_shared)
		replace_fd(tmp, open_shared_tmp(job));
	named = open_map(*tmp, owner->inner_pid);
	if (!owner->runs_jit_code &&
	    (is_shared || has_mount_namespace("self", owner->mount_namespace) ||
	     has_mount_namespace("1", owner->mount_namespace)))
		file_close(tmp);

	found = is_of_its_time(named, &life, &status);
	if (found) {
		replace_fd(file, named);
	} else {
		file_close(&named);
		found = is_of_its_time(*file, &life, &status);
	}
	job->outcome = found ? judge(job, &life, *file, &status) : PERF_MAP_NOT_FOUND;
	if (job->outcome != PERF_MAP_UNCHANGED)
		file_close(file);
	return *file >= 0;
}
