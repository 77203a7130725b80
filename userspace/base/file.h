/* Files and descriptors. Each function returns a negative errno on failure, and logs nothing. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/buffer.h"

int file_write_all(int fd, const void *data, size_t size);

/* Appends all that is left to read to `out`, whose data is then not NULL. -EFBIG past `limit`. */
int file_read_fd(int fd, size_t limit, struct buffer *out);
int file_read(const char *path, size_t limit, struct buffer *out);

/* An O_PATH descriptor of `path`, which no symlink and no ".." can lead out of `root_fd`. */
int file_locate_in_root(int root_fd, const char *path);

/* The same, but -EAGAIN where a file system would have to be asked. */
int file_locate_cached(int root_fd, const char *path);

/*
 * Opens for reading what an O_PATH descriptor stands for, and fills in `status`. Gives -EBADFD
 * unless it is a regular file: merely opening a device or a FIFO can block or have effects.
 */
int file_open_located(int path_fd, struct stat *status);

/* Both steps, for a path of our own root. */
int file_open_regular(const char *path);

/* The time of its last change, in nanoseconds since 1970. */
uint64_t file_modified(const struct stat *status);

/* Closes *fd unless it is negative, and sets it to -1. */
void file_close(int *fd);
