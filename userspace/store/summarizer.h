/* Makes one summary file from another file of its segment. Nothing here logs. */
#pragma once

#include <sys/stat.h>

#include "base/atomic_file.h"
#include "store/segment_reader.h"

struct summarizer {
	struct segment_reader source; /* its descriptor is of the finest file that there is */
	struct stat status; /* of that file */
	enum segment_file target;
	struct atomic_file out;
	char path[PATH_MAX];
};

/*
 * Opens both files. Gives -EBUSY while the segment grows, and as a rule -EACCES or -EROFS if the
 * folder can't be written. Close it in any case.
 */
int summarizer_open(struct summarizer *summarizer, int dir_fd, const char *dir,
		    const struct segment *segment, enum segment_file target);

/* Does the work, with no system call that the sandbox forbids. */
int summarizer_run(void *summarizer);

/* Puts the file in its place. One that will stand in for its source is on the disk afterwards. */
int summarizer_commit(struct summarizer *summarizer, int dir_fd);

void summarizer_close(struct summarizer *summarizer);
