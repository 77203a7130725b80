/* One run of one program: an exec, or a reused pid, makes a new process. */
#pragma once

#include "proc/address_space.h"

struct process_scan;

enum naming {
	NAMING_NEEDED,
	NAMING_IN_PROGRESS,
	NAMING_DONE,
};

/* Times are of clock_monotonic(). */
struct process {
	unsigned int references;
	pid_t pid, parent;
	pid_t tid; /* the thread that was last sampled */
	char *name; /* of the program, such as "python3 app.py"; or NULL */
	enum naming naming;

	/* What BPF knows it by, once it was sampled. */
	bool identified;
	uint64_t start_time, exec_id, layout;

	uint64_t exec_time; /* 0 if cprof did not see it */
	uint64_t end_time; /* when it was found gone or replaced; else 0 */
	uint64_t created_at;
	uint64_t known_at; /* when `space` was last known to be whole; 0: never */
	uint64_t scanned_at; /* the last try to read /proc */
	struct process_scan *scan; /* while /proc is being read */
	bool is_silent, was_silent; /* /proc did not answer the last time, or at some time */
	bool may_be_gone, leader_exited;

	struct address_space *space;

	/* BPF's generations, up to these, had rows of code that is gone; and had them for long. */
	uint32_t retired_generation, doubtful_generation;
};

struct process *process_new(pid_t pid, uint64_t time);
struct process *process_hold(struct process *process);
void process_drop(struct process *process);

/* Reading its memory has hung, as reading its /proc files would. */
void process_note_silence(struct process *process);

/* BPF has stopped using a generation, whose counts are in doubt if that came late. */
void process_retire_generation(struct process *process, uint32_t generation, bool is_late);
