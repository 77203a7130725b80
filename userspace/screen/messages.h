/*
 * What would be written over the screen: the log of cprof's processes, and a command's output.
 * The end of each is kept, to be shown on request and printed when the screen has closed.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"

enum messages_kind {
	MESSAGES_OUTPUT,
	MESSAGES_LOG,
	MESSAGES_KINDS,
};

/* Takes over standard error. Returns 0 or a negative errno. */
int messages_open(void);

/* For a child process. Returns the descriptor to which its command is to write. */
int messages_leave_to_parent(void);

/* Call messages_read() when one of these is readable. It tells whether the log has grown. */
int messages_fd(enum messages_kind kind);
bool messages_read(void);

/* How many lines the log has had. One that repeats an earlier line does not count. */
size_t messages_count(void);

/* Lines of foreign text. */
const char *messages_text(enum messages_kind kind);

/* Gives standard error back, and prints what was kept. A signal handler may call it. */
void messages_close(void);
