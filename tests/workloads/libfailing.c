/*
 * For LD_PRELOAD. The allocation with the number in FAIL_ALLOCATION fails, counted from 1, and the
 * file "failed" is made to show that the program got that far. Reads of the file FAIL_READ_OF fail
 * with the errno in FAIL_READ_WITH. Each read takes SLOW_READS milliseconds more.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);

static long left;

__attribute__((constructor)) static void start_counting(void)
{
	const char *number = getenv("FAIL_ALLOCATION");

	left = number ? strtol(number, NULL, 10) : 0;
}

static bool fails(void)
{
	if (--left)
		return false;
	close(creat("failed", 0600));
	errno = ENOMEM;
	return true;
}

void *malloc(size_t size)
{
	return fails() ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
	return fails() ? NULL : __libc_calloc(count, size);
}

void *realloc(void *old, size_t size)
{
	return fails() ? NULL : __libc_realloc(old, size);
}

ssize_t read(int fd, void *data, size_t size)
{
	const char *path = getenv("FAIL_READ_OF"), *error = getenv("FAIL_READ_WITH");
	const char *delay = getenv("SLOW_READS");
	struct stat wanted, status;

	if (delay)
		usleep(strtol(delay, NULL, 10) * 1000);
	if (!path || !error || stat(path, &wanted) || fstat(fd, &status) ||
	    wanted.st_ino != status.st_ino || wanted.st_dev != status.st_dev)
		return syscall(SYS_read, fd, data, size);
	errno = (int)strtol(error, NULL, 10);
	return -1;
}
