/* Facts about a task, from its folder in /proc. Functions return 0 or a negative errno. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"

struct proc_stat {
	char state; /* 'Z' for a thread that has exited */
	uint64_t start_ticks; /* since boot, in the units of sysconf(_SC_CLK_TCK) */
	uint64_t stack_start, code_end, data_end; /* hidden without the right to trace the task */
	uint64_t arguments_start, arguments_end, environment_end; /* these too */
};

struct proc_status {
	char state;
	pid_t pid, parent;
	pid_t inner_pid; /* in its own namespace */
	uid_t effective_uid;
	uint64_t switches; /* how often it has left a CPU */
};

int proc_file_read(pid_t tid, const char *name, size_t limit, struct buffer *text);

int proc_stat_parse(const char *text, struct proc_stat *stat);
int proc_stat_read(pid_t tid, struct proc_stat *stat);

/* Nanoseconds since the task started, to a tick. Time that the machine was suspended counts. */
uint64_t proc_stat_age(const struct proc_stat *stat);

void proc_status_parse(const char *text, struct proc_status *status);
int proc_status_read(pid_t tid, struct proc_status *status);

/* The process that a thread belongs to, or a negative errno. */
pid_t proc_file_pid_of(pid_t tid);

/* Visits each process until `visit` returns other than 0, which is then returned. */
int proc_file_each_pid(int (*visit)(void *context, pid_t pid), void *context);
