/* The samples of a range by time: a track for each stack under each root, packed in memory. */
#pragma once

#include "base/table.h"
#include "format/pprof/protobuf.h"
#include "query/roots.h"
#include "store/store_scan.h"

/* One interval, or several short ones. */
struct cell {
	uint64_t start, end, recorded;
	uint64_t value_time; /* what a value of 1 stands for */
};

struct track {
	uint32_t root, stack;
	uint32_t last_cell, last_labels;
	uint64_t last_value; /* so far, in that cell */
	float peak; /* its highest load in a cell, or more */
	struct buffer bytes;
};

/* Set `roots.by` and `shortest` in a zeroed one. */
struct tracks {
	struct roots roots;
	uint64_t shortest; /* of a cell */

	struct profile *profile;
	uint32_t host; /* of the latest interval */
	struct store_notes notes;
	ARRAY(struct cell) cells; /* in the order of writing */
	ARRAY(struct track) all;

	/* Places in `all`, from 1: by stack for its first track, and else by root and stack. */
	ARRAY(uint32_t) firsts;
	struct table others;
};

/* Errors are logged. */
int tracks_read(struct tracks *tracks, const struct store_query *query);

void tracks_free(struct tracks *tracks);

/* A sample of a track. Start with track_points(). */
struct track_point {
	struct reader rest;
	uint32_t cell, labels;
	uint64_t value;
};

static inline struct track_point track_points(const struct track *track)
{
	return (struct track_point){ .rest = reader_of(track->bytes.data, track->bytes.size) };
}

/* Each is the step in cells with two flags, then the labels if they change, then a value but 1. */
static inline __attribute__((always_inline)) bool track_next(struct track_point *point)
{
	uint64_t head;

	if (!reader_left(&point->rest))
		return false;
	head = protobuf_varint(&point->rest);
	point->cell += head >> 2;
	if (head & 2)
		point->labels = protobuf_varint(&point->rest);
	point->value = head & 1 ? protobuf_varint(&point->rest) : 1;
	return true;
}
