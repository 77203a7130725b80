/*
 * A summary holds the samples of one segment in a form that is smaller and much quicker to read.
 * At level 1 it lacks only what DETAIL_FUNCTIONS leaves out, and each further level is coarser.
 * docs/history-format.md describes the file. Failures are negative errnos, and are not logged.
 */
#pragma once

#include "base/buffer.h"
#include "store/reading.h"
#include "store/segment.h"

#define SUMMARY_MAGIC "cprofsum"
#define SUMMARY_VERSION 1

/* From this level on, rare stacks have lost frames. */
#define SUMMARY_FIRST_FOLDED 3

/* The parts of a table. */
enum summary_part {
	PART_ROWS,
	PART_GROUPS,
	PART_STACKS,
	PART_VALUES,
	PART_WAITS,
	PART_COUNT,
};

/* Each is compressed by itself, so that a query unpacks only what it needs. */
enum summary_column {
	COLUMN_INFO,
	COLUMN_LABEL_TEXTS,
	COLUMN_LABELS,
	COLUMN_NAMES,
	COLUMN_FRAMES,
	COLUMN_STACK_SHAPES,
	COLUMN_STACK_FRAMES,
	COLUMN_LOAD, /* a table whose stacks are all empty */
	COLUMN_SAMPLES = COLUMN_LOAD + PART_COUNT, /* a table */
	COLUMN_COUNT = COLUMN_SAMPLES + PART_COUNT,
};

/* The numbers that describe a frame: first the strings. */
enum summary_field {
	FIELD_NAME,
	FIELD_SOURCE,
	FIELD_PATH,
	FIELD_BUILD_ID,
	FIELD_NOTE,
	FIELD_STRINGS,
	FIELD_LINES = FIELD_STRINGS, /* its own, and from bit 32 on the first of its function */
	FIELD_KIND,
	FIELD_FLAGS,
	FIELD_OFFSET,
	FIELD_ADDRESS,
	FIELD_COUNT,
};

/* What a cache was made from. For a day, the first two are a sum and a checksum. */
struct summary_origin {
	uint64_t size, modified, access;
};

struct summary_header {
	char magic[8];
	uint32_t version;
	uint32_t sizes[COLUMN_COUNT];
	uint64_t origin_size, origin_modified;
};

_Static_assert(sizeof(struct summary_header) == 96, "it is written as it is");

/* A row is an interval, or at a coarse level a run of them. */
struct summary_row {
	struct profile_info info;
	size_t end; /* of its samples */
};

struct summary_table {
	ARRAY(struct summary_row) rows;
	ARRAY(struct sample) samples;
};

/* One that is being made. */
struct summary {
	struct profile *profile; /* for the ids */
	struct summary_table load, samples;
	struct damage damage;
};

/* Sorts and merges the samples of each row. */
int summary_write(struct summary *summary, const struct summary_origin *origin, int fd);

/* Makes the labels and stacks as coarse as that level has them. */
int summary_coarsen(struct summary *summary, unsigned int level);

/* How long the rows of a level are: 0 for one interval. */
uint64_t summary_step(unsigned int level, enum profile_detail table);

/* Lists what a level lacks of what a reader of that detail gets, to follow "has lost". */
void summary_append_losses(struct buffer *out, unsigned int level, enum profile_mode mode,
			   enum profile_detail detail);

/* One that is open for reading. */
struct summary_file {
	int fd;
	struct summary_header header;
};

/*
 * Reads the header of `file->fd`. Gives -EBADMSG, -EPROTONOSUPPORT for another version, or -ESTALE
 * if `origin` is not NULL and the file was made from something else, or is less private.
 */
int summary_check(struct summary_file *file, const struct summary_origin *origin);

/* Opens and checks the summary that stands beside a segment, or in its place. Close its fd. */
int summary_open(struct summary_file *file, int dir_fd, const struct segment *segment);

/* Whether that succeeds. */
bool summary_is_fresh(int dir_fd, const struct segment *segment);

/* Into an empty buffer. */
int summary_unpack(const struct summary_file *file, enum summary_column id, struct buffer *out);

/* What summary_read() tells beside the intervals. */
struct summary_findings {
	struct damage damage; /* of the segment, if the range reaches it */
	uint64_t start, end; /* of the rows that overlap the range; 0 if none does */
};

/* The reading has taken nothing after any error but -ENOMEM and one of its own. */
int summary_read(const struct summary_file *file, struct reading *reading,
		 struct summary_findings *findings);
