/* Files in memory, which carry what is too large for a worker's message. Nothing here logs. */
#pragma once

#include <stddef.h>

/* A descriptor of a new file that holds a copy of the bytes, or a negative errno. */
int memory_file_of(const void *data, size_t size);

/* A zeroed one is empty. */
struct memory_file {
	const void *data;
	size_t size;
};

/* Maps all of a file that nobody will shorten, for reading. Returns 0 or a negative errno. */
int memory_file_map(int fd, struct memory_file *file);
void memory_file_unmap(struct memory_file *file);
