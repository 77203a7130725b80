/* Reads a segment interval by interval, also while it grows. */
#pragma once

#include <limits.h>

#include "format/pprof/pprof_decoder.h"
#include "store/reading.h"
#include "store/segment.h"

struct segment_reader {
	struct pprof_decoder *decoder; /* holds the interval that was read last */
	struct segment segment;
	char path[PATH_MAX]; /* for messages */
	bool growing; /* a writer had it open at the last look */
	bool follows; /* set it to look for more even where no writer shows */

	/* Private. */
	int fd;
	struct buffer bytes;
	struct reader rest;
	uint64_t offset; /* of `bytes` in the file */
};

/* Opens a history's folder for reading. Returns its descriptor, or a logged error. */
int segment_reader_open_dir(const char *dir);

/* Opens the finest file of the segment. Returns 0 or a negative errno. Close it in any case. */
int segment_reader_open(struct segment_reader *reader, int dir_fd, const char *dir,
			const struct segment *segment);

/* Loads the next interval and returns 1, or returns 0 if there is none now. Logs nothing. */
int segment_reader_next(struct segment_reader *reader);

/*
 * Hands the intervals of a range to the reading, and logs nothing. Bytes that are no interval end
 * it, and are told as `damage`. A wrong sample in an interval is an error.
 */
int segment_reader_read(struct segment_reader *reader, struct reading *reading,
			struct damage *damage);

/* Logs an error of the reader or its decoder. Damaged content is a warning, and gives 0. */
int segment_reader_log(const struct segment_reader *reader, int err);

void segment_reader_close(struct segment_reader *reader);
