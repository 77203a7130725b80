#include "base/worker/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

#define NOBODY 65534

/* The child exits with this plus an errno, which keeps clear of the sanitizers' statuses. */
#define EXIT_BASE 100
#define MAX_ERRNO (255 - EXIT_BASE)

/* A call is allowed if (its argument & mask) == value. */
struct allowed_call {
	int number;
	unsigned int argument;
	uint32_t mask, value;
};

static const struct allowed_call allowed_calls[] = {
	{ .number = SCMP_SYS(read) },
	{ .number = SCMP_SYS(pread64) },
	{ .number = SCMP_SYS(write) },
	{ .number = SCMP_SYS(writev) },
	{ .number = SCMP_SYS(pwrite64) },
	{ .number = SCMP_SYS(lseek) },
	{ .number = SCMP_SYS(ftruncate) },
	{ .number = SCMP_SYS(close) },
	{ .number = SCMP_SYS(fstat) },
	{ SCMP_SYS(newfstatat), 3, UINT32_MAX, AT_EMPTY_PATH }, /* glibc's fstat(3) */
	{ SCMP_SYS(fcntl), 1, UINT32_MAX, F_GETFD },
	{ SCMP_SYS(fcntl), 1, UINT32_MAX, F_GETFL },
	{ SCMP_SYS(mmap), 2, PROT_EXEC, 0 },
	{ SCMP_SYS(mprotect), 2, PROT_EXEC, 0 },
	{ SCMP_SYS(madvise), 2, UINT32_MAX, MADV_DONTNEED },
	{ .number = SCMP_SYS(mremap) },
	{ .number = SCMP_SYS(munmap) },
	{ .number = SCMP_SYS(brk) },
	{ .number = SCMP_SYS(futex) },
	{ .number = SCMP_SYS(getrandom) },
	{ .number = SCMP_SYS(clock_gettime) },
	{ .number = SCMP_SYS(sysinfo) }, /* qsort(3) */
	{ .number = SCMP_SYS(sigaltstack) }, /* AddressSanitizer */
	{ .number = SCMP_SYS(restart_syscall) },
	{ .number = SCMP_SYS(exit_group) },
};

static bool filter_calls(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	bool ok = filter != NULL;

	for (size_t i = 0; ok && i < ARRAY_SIZE(allowed_calls); i++) {
		const struct allowed_call *call = &allowed_calls[i];
		struct scmp_arg_cmp test = { call->argument, SCMP_CMP_MASKED_EQ, call->mask,
					     call->value };

		ok = !seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, call->number, call->mask != 0,
					     &test);
	}
	/* Loading sets no_new_privs. */
	ok = ok && !seccomp_load(filter);
	seccomp_release(filter);
	return ok;
}

static bool lower_limit(int resource, uint64_t value)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit))
		return false;
	limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_cur, value);
	return !setrlimit(resource, &limit);
}

static bool limit_memory(uint64_t more)
{
	struct buffer pages = { 0 };
	bool ok = !file_read("/proc/self/statm", KIB, &pages) &&
		  lower_limit(RLIMIT_AS, strtoull(pages.data, NULL, 10) * getpagesize() + more);

	buffer_free(&pages);
	return ok;
}

/* If the host runs out of memory, this process is the one to lose. */
static void volunteer_for_oom_kill(void)
{
	int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	if (fd >= 0)
		(void)file_write_all(fd, "1000", 4);
	file_close(&fd);
}

/* Both limits end the child by a signal, which the filter leaves it no way to block or catch. */
static bool limit_time_and_output(const struct sandbox_job *job)
{
	uint64_t time = MAX(job->max_cpu_time, MICROSECOND);
	struct itimerval timer = { .it_value = { (time_t)(time / SECOND),
						 (suseconds_t)(time % SECOND / MICROSECOND) } };
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGPROF);
	sigaddset(&signals, SIGXFSZ);
	return signal(SIGPROF, SIG_DFL) != SIG_ERR && signal(SIGXFSZ, SIG_DFL) != SIG_ERR &&
	       !sigprocmask(SIG_UNBLOCK, &signals, NULL) && !setitimer(ITIMER_PROF, &timer, NULL) &&
	       lower_limit(RLIMIT_FSIZE, job->max_output);
}

static bool close_other_fds(const struct sandbox_job *job)
{
	for (unsigned int first = 0;;) {
		unsigned int kept = UINT_MAX;

		for (size_t i = 0; i < job->fd_count; i++)
			if (job->fds[i] >= (int)first)
				kept = MIN(kept, (unsigned int)job->fds[i]);
		if (kept > first && close_range(first, kept - 1, 0))
			return false;
		if (kept == UINT_MAX)
			return true;
		first = kept + 1;
	}
}

/* A user namespace may have no `nobody`, and a confined root no right to become it. */
static bool done_or_impossible(int result)
{
	return !result || errno == EINVAL || errno == EPERM;
}

bool sandbox_drop_privileges(uid_t user, gid_t group)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (geteuid() == 0 && !(done_or_impossible(setgroups(0, NULL)) &&
				done_or_impossible(setresgid(group, group, group)) &&
				done_or_impossible(setresuid(user, user, user))))
		return false;
	/* This empties the ambient set too. Not dumpable: no core, no ptrace by the same user. */
	return !syscall(SYS_capset, &header, none) && !prctl(PR_SET_DUMPABLE, 0);
}

static bool confine(const struct sandbox_job *job, pid_t parent)
{
	prctl(PR_SET_NAME, "cprof-sandbox");
	volunteer_for_oom_kill();
	if (job->is_background)
		(void)setpriority(PRIO_PROCESS, 0, PRIO_MAX - 1);
	/* A change of user clears the parent-death signal, so that comes after it. */
	return close_other_fds(job) && limit_time_and_output(job) &&
	       limit_memory(job->max_memory) && sandbox_drop_privileges(NOBODY, NOBODY) &&
	       !prctl(PR_SET_PDEATHSIG, SIGKILL) && getppid() == parent && filter_calls();
}

static int result_of(int status)
{
	if (WIFEXITED(status))
		return WEXITSTATUS(status) >= EXIT_BASE ? EXIT_BASE - WEXITSTATUS(status) : -EFAULT;
	switch (WTERMSIG(status)) {
	case SIGPROF:
		return -ETIMEDOUT;
	case SIGXFSZ:
		return -EFBIG;
	case SIGABRT:
	case SIGBUS:
	case SIGFPE:
	case SIGILL:
	case SIGSEGV:
	case SIGSYS:
	case SIGTRAP:
		return -EFAULT;
	default:
		return -EINTR;
	}
}

pid_t sandbox_start(const struct sandbox_job *job)
{
	pid_t parent = getpid(), child = fork();

	if (child == 0) {
		int err = confine(job, parent) ? job->run(job->context) : -ECHILD;

		_exit(EXIT_BASE + (err <= 0 && err >= -MAX_ERRNO ? -err : EINVAL));
	}
	return child < 0 ? -ECHILD : child;
}

int sandbox_finish(pid_t child)
{
	int status;

	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
		return -ECHILD;
	return result_of(status);
}

int sandbox_run(const struct sandbox_job *job)
{
	return sandbox_finish(sandbox_start(job));
}
