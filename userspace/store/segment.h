/*
 * The files of a history: MODE-TIME-SEQUENCE-BOOT-UPTIME.pb.gz, and summaries with other endings.
 * The name tells all that queries, retention and cprof-push need before they open one. Failures are
 * negative errnos, not logged.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "base/array.h"
#include "profile/profile.h"

#define SEGMENT_NAME_SIZE 96

/* One moment by two clocks, in nanoseconds. Only the first can step. */
struct moment {
	uint64_t wall, uptime;
	uint32_t boot; /* the start of the kernel's boot id */
};

/* From 1 on and below SEGMENT_LEVELS: the summary of that level, which stands in for the segment.
 */
enum segment_file {
	SEGMENT_ITSELF,
	SEGMENT_LEVELS = 6,

	/* These are caches, and count only beside one of the files above. */
	SEGMENT_SUMMARY = SEGMENT_LEVELS, /* of level 1 */
	SEGMENT_DAY,
	SEGMENT_FILES,
};

enum segment_verdict {
	SEGMENT_KEEP,
	SEGMENT_COARSEN,
	SEGMENT_PAST_AGE,
	SEGMENT_PAST_SIZE,
};

struct segment {
	enum profile_mode mode;
	uint64_t sequence; /* the order of writing within the mode, whatever the clock did */

	/* In whole seconds. Each interval's middle lies between this and the next full hour. */
	struct moment start;

	/* When it was listed. */
	unsigned int files; /* a bit for each */
	uint64_t size; /* of them all */
	uint64_t own_size, modified,
		access; /* of the finest; the last as segment_access() gives it */

	bool can_coarsen;
	enum segment_verdict verdict; /* of retention */
	char name[SEGMENT_NAME_SIZE];
};

struct segment_list {
	ARRAY(struct segment) segments;
};

/* Fills in the name from the mode, sequence and start. */
int segment_make_name(struct segment *segment);

/* The other way. False unless it is exactly such a name. */
bool segment_parse_name(const char *name, struct segment *segment);

/* Who may read a file: its group, and its permissions in the low bits. */
static inline uint64_t segment_access(const struct stat *status)
{
	return (uint64_t)status->st_gid << 32 | (status->st_mode & ACCESSPERMS);
}

/* The finest file that there is. */
static inline enum segment_file segment_level(const struct segment *segment)
{
	return segment->files ? __builtin_ctz(segment->files) : SEGMENT_ITSELF;
}

struct segment_name {
	char text[SEGMENT_NAME_SIZE + 8];
};

struct segment_name segment_file_name(const struct segment *segment, enum segment_file file);

/* For reading. */
int segment_open_file(int dir_fd, const struct segment *segment, enum segment_file file);

/* The first time that no interval of the segment has as its middle. */
uint64_t segment_time_limit(const struct segment *segment);

/* The regular files with such a name in one mode, in order of sequence. Free it in any case. */
int segment_list_read(int dir_fd, enum profile_mode mode, struct segment_list *list);

/* The same, with those of which only a summary is left. It misses none that is being replaced. */
int segment_list_read_all(int dir_fd, enum profile_mode mode, struct segment_list *list);

/* Tells readers that more may follow, for as long as the descriptor is open. */
void segment_mark_growing(int fd);
bool segment_is_growing(int fd);
