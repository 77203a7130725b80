/*
 * A descriptor keeps its mount busy, so that umount fails. These functions let a worker use a file
 * for long while it has the file open only for a moment.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

/* Whether its mount is busy anyway: that of cprof's or init's root, or of cprof's program. */
bool file_mount_is_permanent(int fd);

struct file_span {
	uint64_t start, end;
};

/*
 * Copies parts of a file to the same offsets in a new file in memory, whose other bytes read as 0.
 * Closes `fd` as early as it can. `status` is the file's, as the caller saw it. Returns the copy's
 * descriptor, or a negative errno: -ESTALE if the file has been written to since, -ETIME if it
 * was still being read at the deadline.
 */
int file_copy(int fd, const struct stat *status, const struct file_span *spans, size_t count,
	      uint64_t deadline);
