/* The value of --pid. */
#pragma once

#include <sys/types.h>

#include "base/array.h"

struct pid_list {
	ARRAY(pid_t) pids; /* no two alike */
};

/* An option's `parse`. Pids are parted by commas, or by white space as pidof and pgrep print it. */
const char *pid_list_parse(const char *text, void *list);
