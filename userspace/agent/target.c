#include "agent/target.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/shortage.h"
#include "proc/cgroup_path.h"
#include "proc/proc_file.h"

#define PREPARATION_TIME SECOND
#define CGROUP_CURE "give a folder below the mount that `findmnt -t cgroup2` shows"

static int explain_pid(pid_t pid, int err)
{
	pid_t process = proc_file_pid_of(pid);

	if (process > 0 && process != pid)
		return log_error(
			err,
			"%d is a thread of process %d: use --pid %d, which takes all its threads",
			pid, process, process);
	if (err == -ESRCH)
		return log_error(err,
				 "no process has the pid %d: look it up with `pidof NAME` or `ps`",
				 pid);
	return log_error(err, "can't watch process %d (%s): %s", pid, strerror(-err),
			 shortage_cure(err, "see `cprof doctor`"));
}

static int watch_process(struct target *target, pid_t pid)
{
	struct target_process process = { pid, (int)syscall(SYS_pidfd_open, pid, 0) };
	struct epoll_event event = { .events = EPOLLIN | EPOLLONESHOT };

	if (process.pidfd < 0)
		return explain_pid(pid, -errno);
	if (array_push(&target->processes, process)) {
		close(process.pidfd);
		return explain_pid(pid, -ENOMEM);
	}
	if (epoll_ctl(target->epoll, EPOLL_CTL_ADD, process.pidfd, &event))
		return explain_pid(pid, -errno);
	target->running++;
	return 0;
}

static int find_cgroup(const char *path, struct sampler_config *sampling)
{
	uint64_t id = 0;
	int err = cgroup_path_id(path, &id);

	sampling->settings.target = TARGET_CGROUP;
	sampling->settings.cgroup_id = id;
	if (err == -EMEDIUMTYPE)
		return log_error(err, "%s is not a cgroup of version 2: " CGROUP_CURE, path);
	if (err)
		return log_error(err, "can't find the cgroup %s (%s): %s", path, strerror(-err),
				 shortage_cure(err, CGROUP_CURE));
	return 0;
}

static int find_unit(const char *unit, struct sampler_config *sampling)
{
	sampling->settings.target = TARGET_UNIT;
	sampling->unit = unit;
	if (strlen(unit) >= CGROUP_NAME_SIZE || strchr(unit, '/'))
		return log_error(-EINVAL,
				 "%s can't be the name of a unit: see `systemctl list-units`",
				 unit);
	if (!cgroup_path_has_name(unit))
		log_warning(
			"the unit %s is not running, and is profiled only if it starts: check its name with `systemctl list-units`",
			unit);
	return 0;
}

int target_open(struct target *target, const struct agent_config *config, pid_t command,
		struct sampler_config *sampling)
{
	int err = 0;

	*target = (struct target){ .epoll = epoll_create1(EPOLL_CLOEXEC), .is_command = command };
	if (target->epoll < 0)
		return log_error(-errno, "can't make an epoll (%s): %s", strerror(errno),
				 shortage_cure(-errno, "see `cprof doctor`"));
	sampling->settings.own_root_id = cgroup_path_root_id();
	if (config->cgroup)
		return find_cgroup(config->cgroup, sampling);
	if (config->unit)
		return find_unit(config->unit, sampling);
	sampling->settings.target = command || config->pid_count ? TARGET_MEMBERS : TARGET_ALL;
	sampling->settings.command_pid = command;
	sampling->follow_children = command || config->children;
	sampling->pid_count = config->pid_count;
	for (size_t i = 0; !err && i < config->pid_count; i++)
		err = watch_process(target, config->pids[i]);
	return command ? watch_process(target, command) : err;
}

void target_close(struct target *target)
{
	array_for_each(process, &target->processes)
		close(process->pidfd);
	array_free(&target->processes);
	file_close(&target->epoll);
}

static int explain_enrolment(pid_t pid, int err)
{
	return log_error(err, "can't follow process %d (%s): %s", pid, strerror(-err),
			 shortage_cure(err, "use --cgroup for so many"));
}

/* Returns 1 if it was enrolled before. */
static int enrol(struct collector *collector, pid_t pid)
{
	int result = sampler_add_member(collector->sampler, pid);

	if (!result)
		result = collector_follow(collector, pid);
	return result < 0 ? explain_enrolment(pid, result) : result;
}

/* Their first samples should have their interpreters' frames. A command has none yet. */
static int prepare(const struct target *target, struct collector *collector)
{
	uint64_t deadline = clock_monotonic() + PREPARATION_TIME;

	array_for_each(process, &target->processes) {
		int err = collector_follow(collector, process->pid);

		if (err)
			return explain_enrolment(process->pid, err);
	}
	array_for_each(process, &target->processes)
		collector_await_interpreter(collector, process->pid, deadline);
	return 0;
}

struct descent {
	struct collector *collector;
	bool found_any;
	int err;
};

static int enrol_if_child(void *context, pid_t pid)
{
	struct descent *descent = context;
	struct proc_status status; /* not its stat, which hangs with an exec that hangs */
	int result;

	/* cprof's own helpers are no part of the shell that started it. */
	if (pid == getpid() || proc_status_read(pid, &status) ||
	    !sampler_is_member(descent->collector->sampler, status.parent))
		return 0;
	result = enrol(descent->collector, pid);
	descent->found_any |= !result;
	descent->err = MIN(result, 0);
	return descent->err;
}

int target_enrol(const struct target *target, struct collector *collector, bool with_descendants)
{
	struct descent descent = { collector, with_descendants, 0 };

	descent.err = target->is_command ? 0 : prepare(target, collector);
	if (descent.err)
		return descent.err;
	array_for_each(process, &target->processes) {
		descent.err = enrol(collector, process->pid);
		if (descent.err < 0)
			return descent.err;
	}
	descent.err = 0;
	/* BPF adds those born from now on. Go round again, as a child can have the lower pid. */
	while (descent.found_any && !descent.err) {
		descent.found_any = false;
		proc_file_each_pid(enrol_if_child, &descent);
	}
	return descent.err;
}

bool target_has_ended(struct target *target)
{
	struct epoll_event event;

	while (target->running && epoll_wait(target->epoll, &event, 1, 0) == 1)
		target->running--;
	return target->processes.count && !target->running;
}
