/* The executable mappings of a process, as /proc/PID/maps lists them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct map_entry {
	uint64_t start, end, offset;
	dev_t device;
	uint64_t inode; /* 0: no file */
	uint64_t inode_generation; /* 0: not known, as /proc does not tell */
	const char *path; /* "" or a name such as "[vdso]" where there is no file */

	/* Only /proc tells these. */
	const struct map_entry *file_above; /* the nearest of a file, if that may be a library */
	bool is_amid_file; /* it lies where that file's text would, and is not the file */
};

/* Whether it is of a file or is the vDSO, as opposed to anonymous memory of any kind. */
bool map_entry_is_file(const struct map_entry *entry);

/* Anonymous memory, or a file with no name: what a program can copy its text to. */
bool map_entry_is_nameless(const struct map_entry *entry);

/* A result other than 0 ends the listing, and is returned. The entry lasts for the call. */
typedef int map_entry_visitor(void *context, const struct map_entry *entry);

/* Visits the entries in order of address. Parsing changes `text`, and passes over bad lines. */
int proc_maps_parse(char *text, map_entry_visitor *visit, void *context);

/* `tid` is any live thread: a process whose main thread has exited lists nothing under its pid. */
int proc_maps_read(pid_t tid, map_entry_visitor *visit, void *context);
