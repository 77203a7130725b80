/* What tells one file's contents from any other's, without reading them all. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/macros.h"

/* It has no padding, so equal identities are equal bytes. */
struct file_identity {
	uint64_t device, inode, size;
	uint64_t changed, modified; /* ctime and mtime, in nanoseconds since 1970 */
	uint32_t file_system; /* its magic number: device numbers are reused */
	uint32_t head_crc; /* of the first page: images that are built reproducibly fix all times */
};

/* `fd` is open for reading. Returns 0 or a negative errno. */
int file_identity_read(int fd, struct file_identity *identity);

bool file_identity_equal(const struct file_identity *a, const struct file_identity *b);

/* Whether the file has not changed in any way between the two. */
bool file_identity_is_of(const struct file_identity *identity, const struct stat *status);

/* Equal but for the ctime, which a rename or a deletion sets, and so does `cp -p`. */
bool file_identity_looks_alike(const struct file_identity *a, const struct file_identity *b);

/* Whether a time of the file's lies between a time of clock_monotonic() and now. */
bool file_time_is_after(uint64_t file_time, uint64_t monotonic);

/* The CRC-32 of the first `size` bytes. Returns 0, or a negative errno if there are fewer. */
int file_crc(int fd, uint64_t size, uint32_t *crc);

/* The path of an open file, with no symlinks in it. Returns 0 or a negative errno. */
int file_real_path(int fd, char path[PATH_MAX]);
