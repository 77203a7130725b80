/* Values by time and by key, packed in memory. When they grow too many, time is made coarser. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/reader.h"
#include "profile/profile.h"

/* One interval, or a run of them. */
struct time_slice {
	uint64_t start, end, recorded;
	uint64_t value; /* of all keys */
	double time; /* the nanoseconds that the value stands for */
	size_t count; /* of its keys */
	struct buffer pairs; /* a key and its value, in no order */
};

/* Times at which slices are never joined, in any order. */
struct time_cuts {
	const uint64_t *times;
	size_t count;
};

/* A zeroed one is empty. After a failure, calls do nothing. */
struct time_slices {
	ARRAY(struct time_slice) all;
	size_t count; /* of their pairs */
	uint64_t step; /* within which slices have been joined, or 0 */
	struct time_cuts cuts;
	bool keeps_peaks; /* the interval with the highest load of each step is not joined */
	int error;

	ARRAY(uint64_t) sums; /* of the next slice, by key */
	ARRAY(uint32_t) keys; /* those that have a sum */
};

/* Adds to the next slice. */
void time_slices_add(struct time_slices *slices, uint32_t key, uint64_t value);

/* Ends the next slice, with the times of `span`. */
void time_slices_end(struct time_slices *slices, const struct time_slice *span);

/* Adds the slices of `from`, with keys[key] in place of each key. */
void time_slices_copy(struct time_slices *slices, const struct time_slices *from,
		      const uint32_t *keys);

/* Puts the slices in order of time, and joins those within each `step`. It may be 0. */
void time_slices_join(struct time_slices *slices, uint64_t step);

/* The next round step that holds whole steps of this size, or 0 if more would not help. */
uint64_t time_slices_next_step(const struct time_slices *slices, uint64_t step);

void time_slices_free(struct time_slices *slices);

struct time_pair {
	struct reader rest;
	uint32_t key;
	uint64_t value;
};

static inline bool time_pair_next(struct time_pair *pair)
{
	if (!reader_left(&pair->rest))
		return false;
	pair->key = reader_uleb(&pair->rest);
	pair->value = reader_uleb(&pair->rest);
	return true;
}

#define time_slice_for_each(pair, slice)                                                       \
	for (struct time_pair pair = { reader_of((slice)->pairs.data, (slice)->pairs.size), 0, \
				       0 };                                                    \
	     time_pair_next(&(pair));)
