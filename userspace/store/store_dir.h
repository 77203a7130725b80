/* A history's folder, held for writing in one mode. Failures are negative errnos, not logged. */
#pragma once

#include "profile/profile.h"

/* Set both to -1 at first. */
struct store_dir {
	int fd, lock_fd;
};

/*
 * Makes the folder and takes the mode's lock, or gives -EBUSY. Does nothing while the lock holds,
 * which it no longer does once someone has emptied or deleted the folder.
 */
int store_dir_claim(struct store_dir *dir, const char *path, enum profile_mode mode);

/* A new file, for writing, with these permissions whatever the umask. */
int store_dir_create(const struct store_dir *dir, const char *name, unsigned int permissions);

void store_dir_release(struct store_dir *dir);
