/*
 * What the walks of interpreters' frames share. They are compiled both into BPF and into user
 * space. Whoever includes one defines the functions that are declared here, and before that
 *
 *     RUNTIME_GLOBAL                  in BPF, a function that the verifier goes through only once
 *     RUNTIME_LOOP(limit, step, loop) calls step(index, loop) until that returns other than 0
 *     OPAQUE(variable)                as in maps.h
 *
 * BPF allows calls 8 deep, a loop's step included, and a walk is called from the third.
 */
#pragma once

#include <stdbool.h>

#include "bpf/runtime/records.h"

#define RUNTIME_INLINE static inline __attribute__((always_inline))
#define RUNTIME_BLOCK_WORDS (MAX_FUNCTION_FILE / 8)

/* Some bytes of the target's, and their hash or else an enum runtime_fault. */
struct runtime_text {
	__u64 address, hash;
	struct function_text shape;
};

struct cpython_walk {
	__u64 interpreter, thread, first_thread;
	__u64 frame, earlier_frame;
	__u64 call, outer_call, outer_frame; /* the record of a call from C, and the next one's */
	__u64 code, file, copies; /* of the frame before */
	bool skips_call;
	__u64 block[CPYTHON_BLOCK_SIZE / 8];
};

struct runtime_walk {
	/* The caller sets these. */
	struct runtime_table table;
	__u64 data_end, pc, thread_pointer, futex;
	__u64 seed; /* of the ids: no two processes may share it */
	__u32 searches; /* how many threads the walk may look at. It counts down. */
	bool lines, is_only_thread;

	/* The results, with the record and its tail. */
	bool waits_for_lock;
	__u8 fault;
	__u64 hash;

	__u64 root;
	struct function_facts function;
	struct runtime_text name, file, line_table;
	struct cpython_walk python;
	__u64 block[RUNTIME_BLOCK_WORDS + 1];

	struct runtime_record record;
	__u32 tail[MAX_RUNTIME_TAIL / 4];
};

/* A loop's context has to be on the stack. */
struct runtime_loop {
	struct runtime_walk *walk;
};

RUNTIME_INLINE bool runtime_read(struct runtime_walk *walk, void *out, __u32 size, __u64 address);

/* A word that is kept from one walk to the next. Keys share words, so check what is found. */
RUNTIME_INLINE __u64 *runtime_memo(struct runtime_walk *walk, __u64 key);

/* Sends walk->function with runtime_fill_function(), unless it was. Returns an enum runtime_fault.
 */
RUNTIME_GLOBAL int runtime_send_function(struct runtime_walk *walk);

/* The word, or 0 if it can't be read. */
RUNTIME_INLINE __u64 runtime_read_word(struct runtime_walk *walk, __u64 address)
{
	return runtime_read(walk, walk->block, 8, address) ? walk->block[0] : 0;
}

/* Reads at most `room` bytes, which is a constant for the verifier's sake. */
RUNTIME_INLINE bool runtime_read_within(struct runtime_walk *walk, void *out, __u64 room,
					__u64 size, __u64 address)
{
	OPAQUE(size);
	return size <= room && runtime_read(walk, out, size, address);
}

RUNTIME_INLINE bool runtime_is_fault(__u64 hash)
{
	return hash < RUNTIME_FAULT_COUNT;
}

/* The hash of at most MAX_FUNCTION_FILE bytes, or RUNTIME_UNREADABLE. */
RUNTIME_GLOBAL __u64 runtime_hash_bytes(struct runtime_walk *walk, __u64 address, __u64 size,
					__u32 width)
{
	__u64 hash, words = (size + 7) / 8;

	if (!walk || size > MAX_FUNCTION_FILE)
		return RUNTIME_UNREADABLE;
	walk->block[size / 8] = 0;
	if (!runtime_read(walk, walk->block, size, address))
		return RUNTIME_UNREADABLE;
	hash = hash_add(walk->seed, size << 8 | width);
	for (__u32 i = 0; i < RUNTIME_BLOCK_WORDS && i < words; i++)
		hash = hash_add(hash, walk->block[i]);
	return hash;
}

/* The record has room for this many bytes of lines. */
RUNTIME_INLINE bool runtime_fill_function(struct runtime_walk *walk, struct function_record *record,
					  __u64 room)
{
	record->type = RECORD_FUNCTION;
	record->facts = walk->function;
	record->facts.name = walk->name.shape;
	record->facts.file = walk->file.shape;
	record->facts.lines = walk->line_table.shape;
	return runtime_read_within(walk, record->name, MAX_FUNCTION_NAME, walk->name.shape.size,
				   walk->name.address) &&
	       runtime_read_within(walk, record->file, MAX_FUNCTION_FILE, walk->file.shape.size,
				   walk->file.address) &&
	       (!room || runtime_read_within(walk, record->lines, room, walk->line_table.shape.size,
					     walk->line_table.address));
}

/* Gives walk->function its id by its texts, or else the reason why it has no name, and sends it. */
RUNTIME_INLINE void runtime_identify_function(struct runtime_walk *walk)
{
	__u64 id = hash_add(hash_add(walk->name.hash, walk->file.hash), walk->line_table.hash);
	int fault;

	if (runtime_is_fault(walk->name.hash) || runtime_is_fault(walk->file.hash)) {
		walk->function.id =
			walk->name.hash < walk->file.hash ? walk->name.hash : walk->file.hash;
		return;
	}
	walk->function.id = hash_add(id, walk->function.first_line);
	fault = runtime_send_function(walk);
	if (fault != RUNTIME_NO_FAULT)
		walk->function.id = fault;
}

/* Adds a frame of walk->function. Returns false if there is no room. */
RUNTIME_INLINE bool runtime_add_frame(struct runtime_walk *walk, __u32 position)
{
	__u64 depth = walk->record.depth;

	OPAQUE(depth);
	if (depth >= MAX_RUNTIME_FRAMES)
		return false;
	__builtin_memcpy(&walk->tail[RUNTIME_FRAME_WORDS * depth],
			 &(struct runtime_frame){ walk->function.id, position, 0 },
			 sizeof(struct runtime_frame));
	walk->record.depth = depth + 1;
	walk->hash = hash_add(hash_add(walk->hash, walk->function.id), position);
	return true;
}

/* The frames since the last anchor are run by the native frame that holds this address. */
RUNTIME_INLINE void runtime_anchor_frames(struct runtime_walk *walk, __u64 address)
{
	__u64 last = walk->record.depth - 1ULL;
	__u32 *anchor;

	OPAQUE(last);
	if (last >= MAX_RUNTIME_FRAMES)
		return;
	anchor = &walk->tail[RUNTIME_FRAME_WORDS * last + RUNTIME_FRAME_WORDS - 1];
	if (!*anchor)
		*anchor = (__u32)address | ANCHOR_UNKNOWN;
	walk->hash = hash_add(walk->hash, ANCHOR_UNKNOWN);
}

RUNTIME_INLINE void runtime_begin(struct runtime_walk *walk)
{
	__u64 base = walk->data_end;

	if (walk->table.pointer)
		base = runtime_read_word(walk, base - walk->table.pointer);
	walk->root = base + walk->table.offset;
	walk->record = (struct runtime_record){ .type = RECORD_RUNTIME, .kind = walk->table.kind };
	walk->function.kind = walk->table.kind;
	walk->line_table = (struct runtime_text){ 0 };
	walk->waits_for_lock = false;
	walk->hash = 0;
}

/* Ends a loop's step. Frames that led to something wrong are not to be believed. */
RUNTIME_INLINE long runtime_end(struct runtime_walk *walk, enum runtime_fault fault)
{
	walk->fault = fault;
	if (fault != RUNTIME_NO_FAULT && fault != RUNTIME_TOO_DEEP)
		walk->record.depth = walk->hash = 0;
	return 1;
}
