/*
 * Runs a parser of foreign bytes in a child process that can do no harm. The child has no
 * capabilities, is `nobody` if its parent is root, and dies with its parent. It can compute,
 * allocate, and read, write, seek, map and truncate the descriptors that it was given. Any other
 * system call, open(2) too, fails with EPERM.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct sandbox_job {
	/* Sees a copy of the caller's memory. Returns 0 or a negative errno. */
	int (*run)(void *context);
	void *context;

	const int *fds; /* these stay open, under the same numbers; negative ones are ignored */
	size_t fd_count;

	uint64_t max_memory; /* bytes of address space, on top of what the caller has */
	uint64_t max_cpu_time; /* nanoseconds */
	uint64_t max_output; /* the size to which it may grow a file or a memfd */
	bool is_background; /* it runs at the lowest priority */
};

/*
 * Waits for the child, so call it in a worker, whose timeout bounds the wait. Logs nothing.
 * Returns what `run` returned, or -ETIMEDOUT (CPU time), -EFBIG (output), -EFAULT (it crashed),
 * -EINTR (it was killed from outside), or -ECHILD (no sandbox could be set up). The input is not to
 * blame for the last two.
 * Trust what the child wrote no more than what it read.
 */
int sandbox_run(const struct sandbox_job *job);

/* Its two halves. The child dies with the thread that starts it. Gives its pid, or -ECHILD. */
pid_t sandbox_start(const struct sandbox_job *job);
int sandbox_finish(pid_t child);

/* For a child that needs more than a sandbox allows: no capabilities, and root becomes this user.
 */
bool sandbox_drop_privileges(uid_t user, gid_t group);
