/* One distinct stack of one process, tied to the mappings of its time but not yet named. */
#pragma once

#include "base/array.h"
#include "bpf/records.h"
#include "resolve/stack/location.h"
#include "resolve/stack/sampled_process.h"

struct snapshot;

struct trace {
	unsigned int references;
	uint32_t generation;
	struct sampled_process *sampled;
	uint64_t time; /* when it was last sent */
	uint64_t drain; /* the last one that had word of it */

	/* Where the open interval counts it. */
	uint64_t interval;
	size_t place;

	ARRAY(struct location) frames; /* leaf first: the kernel's, then the user's */
	uint16_t kernel_depth;
	uint8_t end; /* enum stack_end */
	uint8_t flags; /* of enum stack_flag */
	bool trimmed;
	bool spoiled; /* its walk was cut short by something that may pass */
	uint8_t condition_offset;
	struct snapshot *snapshot; /* while its end is STACK_PENDING */

	uint64_t futex;
	struct location futex_file; /* with no frame: the file whose data may hold the futex */

	char comm[COMM_SIZE + 1];
	const char *container;
	char unit[];
};

/* A trace with the record's frames, which have no backings yet. */
struct trace *trace_new(struct sampled_process *sampled, const struct stack_record *record,
			const uint64_t *frames);
struct trace *trace_hold(struct trace *trace);
void trace_drop(struct trace *trace);

/* Returns the new frame, or NULL if memory ran out. `mapping` may be NULL. */
struct location *trace_add_frame(struct trace *trace, const struct mapping *mapping,
				 uint64_t frame);

size_t trace_user_depth(const struct trace *trace);

/* Whether the kernel may have counted samples of other code under it. */
bool trace_is_doubtful(const struct trace *trace);

/* Roughly, in bytes. */
size_t trace_size(const struct trace *trace);

/* Whether its walk has ended and its mappings and files have been read, or given up. */
bool trace_is_settled(const struct trace *trace);

/*
 * Gives a settled trace its final frames and end, by what the indexes now tell. With
 * `frame_pointers_only`, BPF has walked it with no rows.
 */
void trace_trim(struct trace *trace, bool frame_pointers_only);
