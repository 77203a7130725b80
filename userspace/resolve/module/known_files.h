/*
 * Remembers which file an inode and a path stood for, so that another process that maps it needs
 * no worker. A file may be overwritten, or its inode reused, at any time: so an answer holds only
 * up to when the file was last seen, unless inotify watches it.
 */
#pragma once

#include "base/table.h"
#include "resolve/module/module_file.h"

struct known_files {
	struct table files;
	int inotify; /* -1 until a file is asked for again */
	uint64_t changes; /* how often inotify has had news */
};

/* What held when a worker was sent to look at a file. */
struct known_files_ticket {
	uint64_t time, changes;
	int inotify; /* for known_files_watch(), or -1 if the file is not worth a watch */
};

void known_files_init(struct known_files *known);
void known_files_free(struct known_files *known);

/* The identity of the mapping's file, or NULL if a worker must look. */
const struct file_identity *known_files_get(struct known_files *known,
					    const struct module_source *source);

struct known_files_ticket known_files_ticket(struct known_files *known,
					     const struct module_source *source);

/* For a worker. Returns the number of a watch that has missed no change, or -1. */
int known_files_watch(int inotify, const struct module_file *file);

void known_files_put(struct known_files *known, const struct module_source *source,
		     const struct known_files_ticket *ticket, const struct file_identity *identity,
		     int watch);
