/*
 * The executable mappings of a process. A fork shares its parent's until either maps more, and
 * whoever holds a reference keeps them as they were. NULL is an empty space.
 *
 * perf tells of no unmapping, so a mapping stays until another takes its place. That does no harm:
 * code runs only where something is mapped.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "proc/proc_maps.h"

struct address_space;

struct original {
	struct map_entry entry; /* a mapping that is left of the file */
	uint64_t bias; /* an address in the copy, less the same address in the file */
	char path[];
};

/* What one mmap call put in place. Later calls may cut it into several mappings. */
struct backing {
	struct map_entry entry;
	uint64_t time; /* when it was known to be there */
	unsigned int references;
	bool is_file; /* or the vDSO */
	bool sampled; /* a stack has had a frame in it */
	bool replaced_sampled; /* it took the place of a backing that was sampled */
	bool misdated; /* it was read from /proc, and proved to be newer than its samples */

	bool may_be_copy; /* it lies where a file's text did, and has not been compared with that */
	struct original *original; /* the file of which it has proved to be a copy, or NULL */
	const char *path; /* the original's, or else the entry's */
	char own_path[];
};

struct mapping {
	uint64_t start, end;
	uint64_t since; /* what was here before this time is in doubt; mostly 0 */
	struct backing *backing;
};

struct backing *backing_hold(struct backing *backing);
void backing_drop(struct backing *backing);

void backing_note_sample(struct backing *backing);

/* It was compared with the file whose place it has. With no verdict, it may still be a copy. */
void backing_note_comparison(struct backing *backing, bool has_verdict);

/* From now on it counts as the file of which it is a copy. Returns 0 or -ENOMEM. */
int backing_set_original(struct backing *backing, const struct map_entry *file, uint64_t bias);

struct address_space *address_space_hold(struct address_space *space);
void address_space_drop(struct address_space *space);

/*
 * Adds a mapping that was made at `time`. Returns 1 if that replaced sampled code, else 0, or a
 * negative errno: -E2BIG when there are more mappings than a process can have at once.
 */
int address_space_map(struct address_space **space, const struct map_entry *entry, uint64_t time);

/* The same for one that was found at `time`, and may be known or have been there for long. */
int address_space_confirm(struct address_space **space, const struct map_entry *entry,
			  uint64_t time);

/* The mapping that held an address at a time, or NULL. Valid until the space changes. */
const struct mapping *address_space_find(const struct address_space *space, uint64_t address,
					 uint64_t time);

/* The nearest mapping below an address, if it is of a file: that file's data may lie there. */
const struct mapping *address_space_file_below(const struct address_space *space, uint64_t address);

/* Widens a mapping of no file over its near neighbours of no file. */
void address_space_span(const struct address_space *space, const struct mapping *mapping,
			uint64_t *start, uint64_t *end);

/* From the highest address down. */
const struct mapping *address_space_mappings(const struct address_space *space, size_t *count);
