/* What a thread waits for, from the names on its stack and the label that BPF could add. */
#pragma once

#include "base/array.h"
#include "base/table.h"
#include "profile/wait_site.h"

/* The label's value for a wait in poll for one connected socket. Its others are kinds of lock. */
#define WAIT_LABEL_SOCKET "socket"

enum wait_kind {
	WAIT_IDLE, /* for work. All the others are stalls. */
	WAIT_RUN_QUEUE,
	WAIT_PAGE_FAULT,
	WAIT_DISK,
	WAIT_FILE_LOCK,
	WAIT_KERNEL_LOCK,
	WAIT_MUTEX,
	WAIT_RWLOCK,
	WAIT_MONITOR,
	WAIT_GIL,
	WAIT_SOCKET,

	/* Threads also use these to wait for work. */
	WAIT_PIPE,
	WAIT_SEMAPHORE,
	WAIT_FUTEX,
	WAIT_OTHER,
};

/* Remembers its verdicts. Set the profile, which may grow, in a zeroed one. */
struct wait_judge {
	const struct profile *profile;
	ARRAY(uint8_t) rules; /* by string */
	struct table kinds; /* by a hash of the stack and the label */
};

/* The stack may have a waker. `label` is the string of LABEL_WAIT. */
enum wait_kind wait_kind_of(struct wait_judge *judge, const uint32_t *frames, size_t depth,
			    uint32_t label);

void wait_judge_free(struct wait_judge *judge);

const char *wait_kind_name(enum wait_kind kind);
