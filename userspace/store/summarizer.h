/* Makes one summary from other files of a history. Nothing here logs. */
#pragma once

#include <sys/stat.h>

#include "base/atomic_file.h"
#include "store/day.h"
#include "store/segment_reader.h"

/* The segment and the summary that is being written, then the summaries of a day. */
#define SUMMARIZER_MAX_FDS (2 + DAY_MAX_SEGMENTS)

struct summarizer {
	struct segment_reader source; /* of the finest file that the segment has */
	struct stat status; /* of that file */
	enum segment_file target;
	int fds[SUMMARIZER_MAX_FDS];
	size_t fd_count;

	/* Private. */
	struct day day;
	struct atomic_file out;
	struct segment_name name;
};

/*
 * Opens all files. `segment` is one of the list, for SEGMENT_DAY the first of a day. Gives -EBUSY
 * while it grows, and as a rule -EACCES or -EROFS if the folder can't be written. Close it in any
 * case.
 */
int summarizer_open(struct summarizer *summarizer, int dir_fd, const char *dir,
		    const struct segment_list *list, const struct segment *segment,
		    enum segment_file target);

/* Does the work, with no system call that the sandbox forbids. */
int summarizer_run(void *summarizer);

/* Puts the file in its place. One that will stand in for its source is on the disk afterwards. */
int summarizer_commit(struct summarizer *summarizer, int dir_fd);

void summarizer_close(struct summarizer *summarizer);
