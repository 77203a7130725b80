/*
 * A file that appears whole or not at all. It is written without a name, or under a hidden one
 * where the file system can't do that. Each function returns a negative errno, and logs nothing.
 */
#pragma once

#include <stddef.h>

enum atomic_file_flag {
	ATOMIC_FILE_SYNC = 1, /* whole after a power cut too */
	ATOMIC_FILE_KEEP = 2, /* -EEXIST instead of replacing a file */
};

struct atomic_file {
	int fd; /* write to it */
	int dir_fd;
	char hidden[32]; /* "" while it has no name */
};

/* Starts a file in the folder of `path`, with the mode and owner of a file that is there. */
int atomic_file_open(struct atomic_file *file, const char *path);
int atomic_file_open_at(struct atomic_file *file, int at_fd, const char *path);

/*
 * Gives it the name of `path`, which lies in the same folder. Only a regular file is replaced: a
 * device, or a symbolic link such as /dev/stdout, gives -ENOTSUP. After a failure it may be tried
 * again.
 */
int atomic_file_commit(struct atomic_file *file, const char *path, unsigned int flags);

/* Always call it after atomic_file_open(). What was not committed is gone. */
void atomic_file_close(struct atomic_file *file);

/* All three steps. */
int atomic_file_write(const char *path, const void *data, size_t size, unsigned int flags);
