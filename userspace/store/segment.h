/*
 * The files of a history: MODE-TIME-SEQUENCE-BOOT-UPTIME.pb.gz. The name tells all that queries,
 * retention and cprof-push need before they open one. Failures are negative errnos, not logged.
 */
#pragma once

#include <stdbool.h>

#include "base/array.h"
#include "profile/profile.h"

#define SEGMENT_NAME_SIZE 96

/* One moment by two clocks, in nanoseconds. Only the first can step. */
struct moment {
	uint64_t wall, uptime;
	uint32_t boot; /* the start of the kernel's boot id */
};

enum segment_verdict {
	SEGMENT_KEEP,
	SEGMENT_PAST_AGE,
	SEGMENT_PAST_SIZE,
};

struct segment {
	enum profile_mode mode;
	uint64_t sequence; /* the order of writing within the mode, whatever the clock did */

	/* In whole seconds. Each interval's middle lies between this and the next full hour. */
	struct moment start;

	uint64_t size, modified; /* when it was listed */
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

/* The first time that no interval of the segment has as its middle. */
uint64_t segment_time_limit(const struct segment *segment);

/* The regular files with such a name in one mode, in order of sequence. Free it in any case. */
int segment_list_read(int dir_fd, enum profile_mode mode, struct segment_list *list);

/* Tells readers that more may follow, for as long as the descriptor is open. */
void segment_mark_growing(int fd);
bool segment_is_growing(int fd);
