#include "resolve/runtime/perf_map_locate.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/file_copy.h"
#include "base/text.h"
#include "proc/proc_file.h"
#include "resolve/module/file_identity.h"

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

/* Passes on a call's result. A map that can't be opened for want of descriptors is not absent. */
static int checked(struct perf_map_job *job, int result)
{
	if (result < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
		job->shortage = -errno;
	return result;
}

static int open_path(struct perf_map_job *job, int folder, const char *path, int flags)
{
	return checked(job, openat(folder, path, O_PATH | O_CLOEXEC | flags));
}

static void replace_fd(int *place, int fd)
{
	if (fd < 0)
		return;
	file_close(place);
	*place = fd;
}

/* When the process that has the pid now was started, by clock_wall(); 0 if there is none. */
static uint64_t current_start(struct perf_map_job *job)
{
	struct proc_stat stat;

	errno = 0;
	return checked(job, proc_stat_read(job->owner.pid, &stat)) ?
		       0 :
		       clock_wall() - proc_stat_age(&stat);
}

static bool has_mount_namespace(const char *process, uint32_t inode)
{
	char path[PATH_ROOM];
	struct stat status;

	return !text_format(path, sizeof(path), "/proc/%s/ns/mnt", process) &&
	       !stat(path, &status) && status.st_ino == inode;
}

static int open_tmp(struct perf_map_job *job, int root)
{
	int tmp = open_path(job, root, "tmp", O_NOFOLLOW | O_DIRECTORY);
	struct stat status;

	/* A symlink can lead through folders that the process's user may not enter. */
	job->place.tmp_is_public = tmp >= 0 && !fstat(tmp, &status) && (status.st_mode & S_IXOTH);
	return tmp >= 0 ? tmp : checked(job, file_locate_in_root(root, "tmp"));
}

static int open_root(struct perf_map_job *job, pid_t tid, uid_t *effective_uid, int *namespace)
{
	char path[PATH_ROOM];
	struct stat status;
	int task, root = -1;

	if (text_format(path, sizeof(path), "/proc/%d/task/%d", job->owner.pid, tid))
		return -1;
	task = open_path(job, AT_FDCWD, path, 0);
	if (task >= 0 && !fstat(task, &status)) {
		*effective_uid = status.st_uid;
		root = open_path(job, task, "root", 0);
	}
	if (root >= 0)
		*namespace = open_path(job, task, "ns/mnt", 0);
	file_close(&task);
	return root;
}

/* Takes the root and the mount namespace of a process that still lives. Narrows its lifetime. */
static void visit_process(struct perf_map_job *job, struct lifetime *life, int *fds)
{
	uid_t uid = job->owner.uid;
	int namespace = -1, root = open_root(job, job->owner.pid, &uid, &namespace);
	uint64_t start;

	/* A main thread that has exited has no root. */
	if (root < 0)
		root = open_root(job, job->owner.tid, &uid, &namespace);
	start = current_start(job);
	if (start > life->start + TICK_SLACK) {
		life->end = MIN(life->end, start);
		file_close(&root);
	} else if (start && start + TICK_SLACK < life->start) {
		/* The monotonic clock stood still while the machine was suspended. */
		life->start = life->exec = start;
	}
	if (root < 0 || !start) {
		file_close(&root);
		file_close(&namespace);
		return;
	}
	job->place.was_seen = job->place.lives = true;
	job->place.effective_uid = uid;
	replace_fd(&fds[PERF_MAP_FD_ROOT], root);
	replace_fd(&fds[PERF_MAP_FD_NAMESPACE], namespace);
}

/* That of a process in the same mount namespace: cprof, or init if cprof runs as a service. */
static int open_shared_root(struct perf_map_job *job)
{
	const struct runtime_target *owner = &job->owner;
	int root = -1;

	if (has_mount_namespace("1", owner->mount_namespace))
		root = open_path(job, AT_FDCWD, "/proc/1/root", 0);
	if (root < 0 &&
	    (owner->mount_namespace ? has_mount_namespace("self", owner->mount_namespace) :
				      owner->inner_pid == owner->pid))
		root = open_path(job, AT_FDCWD, "/", 0);
	return root;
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
	char path[PATH_MAX];

	if (status->st_nlink != 1)
		return status->st_nlink > 1;
	return file_real_path(fd, path) || text_ends_with(path, " (deleted)");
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

static int open_map(struct perf_map_job *job, int tmp)
{
	char name[PATH_ROOM];

	if (tmp < 0 || text_format(name, sizeof(name), "perf-%d.map", job->owner.inner_pid))
		return -1;
	return open_path(job, tmp, name, O_NOFOLLOW);
}

static bool share_a_mount(int a, int b)
{
	int flags = AT_EMPTY_PATH | AT_STATX_DONT_SYNC;
	struct statx left, right;

	return !statx(a, "", flags, STATX_MNT_ID, &left) &&
	       !statx(b, "", flags, STATX_MNT_ID, &right) && left.stx_mnt_id == right.stx_mnt_id;
}

/* A chroot's mount may be unmounted. That at the top of a namespace never is. */
static bool may_hold_root(int root)
{
	char path[PATH_MAX];

	return (!file_real_path(root, path) && !strcmp(path, "/")) || file_mount_is_permanent(root);
}

/*
 * What is held lets cprof read the map's last lines when the process is gone. But a descriptor of
 * /tmp or of the map would make umount fail. So cprof holds the root, and the map only if that is
 * on the same mount. If a container has mounted its /tmp, cprof holds its mount namespace too:
 * that keeps /tmp in its place when the container has ended, and makes no mount busy.
 */
static void choose_what_to_hold(const struct perf_map_job *job, int tmp, int *fds)
{
	int *root = &fds[PERF_MAP_FD_ROOT], *file = &fds[PERF_MAP_FD_FILE];
	bool needs_map = job->owner.runs_jit_code || *file >= 0;
	/* Most jobs are for processes that have ended with no map, and those hold nothing. */
	bool in_container = (needs_map || !job->owner.end_time) &&
			    !has_mount_namespace("self", job->owner.mount_namespace) &&
			    !has_mount_namespace("1", job->owner.mount_namespace);

	if (!(needs_map || in_container) || !may_hold_root(*root))
		file_close(root);
	if (!needs_map || !in_container || *root < 0 || share_a_mount(tmp, *root))
		file_close(&fds[PERF_MAP_FD_NAMESPACE]);
	if (*file >= 0 && !share_a_mount(*file, *root))
		file_close(file);
}

int perf_map_locate(struct perf_map_job *job, int fds[PERF_MAP_FD_KINDS])
{
	const struct runtime_target *owner = &job->owner;
	struct lifetime life = { .start = clock_wall_at(owner->start_time),
				 .exec = owner->exec_time ? clock_wall_at(owner->exec_time) : 0,
				 .end = owner->end_time ? clock_wall_at(owner->end_time) : NEVER };
	int *root = &fds[PERF_MAP_FD_ROOT], *file = &fds[PERF_MAP_FD_FILE], tmp, named, located;
	struct stat status;
	bool found;

	job->place.lives = false;
	if (!owner->end_time)
		visit_process(job, &life, fds);
	if (*root < 0)
		*root = open_shared_root(job);
	tmp = *root < 0 ? -1 : open_tmp(job, *root);
	named = open_map(job, tmp);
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
	located = *file < 0 ? -1 : checked(job, fcntl(*file, F_DUPFD_CLOEXEC, 0));
	choose_what_to_hold(job, tmp, fds);
	file_close(&tmp);
	return located;
}
