/*
 * What the walks of interpreters' frames share. They are compiled both into BPF and into user
 * space. Whoever includes one defines the functions that are declared here, and before that
 *
 *     RUNTIME_GLOBAL                  in BPF, a function that the verifier goes through only once
 *     RUNTIME_LOOP(limit, step, loop) calls step(index, loop) until that returns other than 0
 *     RUNTIME_LINES(walk)             whether positions and tables of lines are wanted
 *     WALKS_PYTHON, _JAVA and _JS     0 leaves out that runtime
 *     OPAQUE(variable)                as in maps.h
 *
 * Most of a walk's time goes to calls, above all to those that read. So it reads generously, and
 * inlines what it does for each frame. Linux 6.1 allows only 8 nested calls, a loop's step among
 * them, and the walks of HotSpot and V8 use them all.
 */
#pragma once

#include "bpf/runtime/hotspot_state.h"
#include "bpf/runtime/v8_state.h"

#define RUNTIME_INLINE static inline __attribute__((always_inline))
#define WALKS_JIT_CODE (WALKS_JAVA || WALKS_JS)
#define RUNTIME_WALKS_ONLY_JS (!WALKS_PYTHON && !WALKS_JAVA)
#define RUNTIME_RECENT 256

/* Some bytes of the target's, and their hash or else an enum runtime_fault. */
struct runtime_text {
	__u64 address, hash;
	struct function_text shape;
};

struct cpython_walk {
	__u64 interpreter, thread, first_thread;
	__u64 frame, callee, earlier_frame;
	__u64 call, outer_call, outer_frame; /* the record of a call from C, and the next one's */
	__u64 code, file, copies; /* of the frame before */
	bool skips_call;
};

struct runtime_walk {
	/* The caller sets these. */
	struct runtime_table table;
	__u64 data_end, pc, sp, thread_pointer;
	__u64 futex; /* the walk may put the address of the runtime's lock in its place */
	__u64 seed; /* of the ids: no two processes may share it */
	__u64 thread_id; /* no two threads of the process may share it */
	__u64 thread; /* the interpreter's state for the thread as a walk last found it, or 0 */
	__u32 searches; /* how many threads, or pieces of a source, it may look at. It counts down.
			 */
	__u32 sent; /* runtime_send_function() may count here */
	bool is_only_thread;

	/* The results, with the record and its tail. */
	bool waits_for_lock;
	__u8 fault;
	__u64 hash;

	__u64 root;
	struct function_facts function;
	struct runtime_text name, file, signature, source, line_table;
	union {
		struct cpython_walk python;
		struct hotspot_walk java;
		struct v8_walk v8;
	};
	struct runtime_window frames, objects, texts;
	__u64 word;
	/* The memo's words for recent functions. Its own are seldom in the CPU's cache. */
	__u64 recent[RUNTIME_RECENT];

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

/* As memcpy(), for a size that is not constant. */
RUNTIME_INLINE bool runtime_copy(void *out, __u32 size, const void *from);

/* A memo has `id + runtime_epoch()` for a function that user space can be taken to know. */
RUNTIME_INLINE __u64 runtime_epoch(void);

/* Sends walk->function by runtime_fill_function(). Returns an enum runtime_fault. */
RUNTIME_GLOBAL int runtime_send_function(struct runtime_walk *walk);

/* The word, or 0 if it can't be read. */
RUNTIME_INLINE __u64 runtime_read_word(struct runtime_walk *walk, __u64 address)
{
	return runtime_read(walk, &walk->word, 8, address) ? walk->word : 0;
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

RUNTIME_INLINE __u64 runtime_least(__u64 a, __u64 b)
{
	return a < b ? a : b;
}

/*
 * Makes sure that a window holds an object. If it has to read, it takes some bytes before and after
 * that too, as far as they are in the same pages.
 */
RUNTIME_INLINE bool runtime_load(struct runtime_walk *walk, struct runtime_window *window,
				 __u64 object, __u64 size, __u64 before, __u64 after)
{
	window->object = object;
	if (object - window->address < window->size &&
	    object - window->address + size <= window->size)
		return true;
	window->address = object - runtime_least(before, object % SNAPSHOT_PAGE_SIZE);
	window->size = object - window->address + size +
		       runtime_least(after, -(object + size) % SNAPSHOT_PAGE_SIZE);
	if (runtime_read_within(walk, window->words, RUNTIME_WINDOW_SIZE, window->size,
				window->address))
		return true;
	window->size = 0;
	return false;
}

/* A field of the object that was loaded last. Cast it if it is smaller than a word. */
RUNTIME_INLINE __u64 runtime_field(const struct runtime_window *window, __u64 offset)
{
	offset += window->object - window->address;
	return window->words[offset / 8 % RUNTIME_WINDOW_WORDS] >> offset % 8 * 8;
}

/* One round would let a letter in a word's last byte cancel two letters of the next word. */
RUNTIME_INLINE __u64 runtime_hash_add(__u64 hash, __u64 word)
{
	return hash_add(hash_add(hash, word), 0);
}

/* The hash of some bytes and of what pads them to a word, or RUNTIME_UNREADABLE. */
RUNTIME_INLINE __u64 runtime_hash_bytes(struct runtime_walk *walk, __u64 address, __u64 size)
{
	struct runtime_window *window = &walk->texts;
	__u64 hash = hash_add(walk->seed, size), words = (size + 7) / 8, first;

	if (!runtime_load(walk, window, address, 8 * words, 0, 0))
		return RUNTIME_UNREADABLE;
	first = (address - window->address) / 8;
	for (__u32 i = 0; i < RUNTIME_WINDOW_WORDS && i < words; i++)
		hash = runtime_hash_add(hash, window->words[(first + i) % RUNTIME_WINDOW_WORDS]);
	return hash;
}

RUNTIME_INLINE bool runtime_copy_text(struct runtime_walk *walk, __u8 *out, __u64 room,
				      const struct runtime_text *text)
{
	__u64 size = text->shape.size, start = text->address;

	if (!WALKS_JS || (!RUNTIME_WALKS_ONLY_JS && text->shape.width != TEXT_IN_PIECES))
		return !size || runtime_read_within(walk, out, room, size, start);
	if (text != &walk->name && text != &walk->file)
		return true;
	OPAQUE(size);
	OPAQUE(start);
	return size <= runtime_least(room, MAX_FUNCTION_TEXT) && start <= MAX_FUNCTION_NAME &&
	       runtime_copy(out, size, walk->v8.pieces + start);
}

/* The record has room for this many bytes of each text, and then of lines. */
RUNTIME_INLINE bool runtime_fill_function(struct runtime_walk *walk, struct function_record *record,
					  __u64 room, __u64 line_room)
{
	record->type = RECORD_FUNCTION;
	record->room = room;
	record->facts = walk->function;
	record->facts.texts[FUNCTION_NAME] = walk->name.shape;
	record->facts.texts[FUNCTION_FILE] = walk->file.shape;
	record->facts.texts[FUNCTION_SIGNATURE] = walk->signature.shape;
	record->facts.texts[FUNCTION_SOURCE] = walk->source.shape;
	record->facts.lines = walk->line_table.shape;
	return runtime_copy_text(walk, record->data + FUNCTION_NAME * room, room, &walk->name) &&
	       runtime_copy_text(walk, record->data + FUNCTION_FILE * room, room, &walk->file) &&
	       runtime_copy_text(walk, record->data + FUNCTION_SIGNATURE * room, room,
				 &walk->signature) &&
	       runtime_copy_text(walk, record->data + FUNCTION_SOURCE * room, room,
				 &walk->source) &&
	       (!line_room || runtime_copy_text(walk, record->data + FUNCTION_TEXTS * room,
						line_room, &walk->line_table));
}

/* Whether user space can be taken to know walk->function. */
RUNTIME_INLINE bool runtime_function_is_sent(struct runtime_walk *walk)
{
	__u64 mark = walk->function.id + runtime_epoch(), *sent;
	__u64 *recent = &walk->recent[walk->function.id % RUNTIME_RECENT];

	if (*recent == mark)
		return true;
	sent = runtime_memo(walk, walk->function.id);
	if (!sent || *sent != mark)
		return false;
	*recent = mark;
	return true;
}

/* Sends walk->function, unless its texts had a fault. If it is not sent, its id becomes one. */
RUNTIME_INLINE void runtime_send_if_sound(struct runtime_walk *walk, __u64 fault)
{
	__u64 *sent = runtime_memo(walk, walk->function.id);

	if (fault == RUNTIME_NO_FAULT)
		fault = runtime_send_function(walk);
	if (fault != RUNTIME_NO_FAULT)
		walk->function.id = fault;
	else if (sent)
		*sent = walk->function.id + runtime_epoch();
}

/* Gives walk->function its id by its texts, and sends it if it is new. No name is a fault. */
RUNTIME_INLINE void runtime_announce_function(struct runtime_walk *walk)
{
	__u64 fault = runtime_least(runtime_least(walk->name.hash, walk->file.hash),
				    walk->signature.hash);
	struct function_facts *function = &walk->function;

	function->id = runtime_hash_add(runtime_hash_add(walk->name.hash, function->first_line),
					walk->file.hash);
	function->id = hash_add(function->id, walk->signature.hash) + walk->source.hash +
		       walk->line_table.hash;
	if (!runtime_function_is_sent(walk))
		runtime_send_if_sound(walk, runtime_is_fault(fault) ? fault : RUNTIME_NO_FAULT);
}

/* Adds a frame of walk->function. Returns false if there is no room. */
RUNTIME_INLINE bool runtime_add_frame(struct runtime_walk *walk, __u32 position, __u32 anchor)
{
	__u64 depth = walk->record.depth;

	OPAQUE(depth);
	if (depth >= MAX_RUNTIME_FRAMES)
		return false;
	__builtin_memcpy(&walk->tail[RUNTIME_FRAME_WORDS * depth],
			 &(struct runtime_frame){ walk->function.id, position, anchor },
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

RUNTIME_INLINE void runtime_clear_texts(struct runtime_walk *walk)
{
	walk->name = (struct runtime_text){ .hash = walk->seed };
	walk->file = walk->signature = walk->source = walk->line_table = walk->name;
}

RUNTIME_INLINE void runtime_begin(struct runtime_walk *walk)
{
	__u64 base = walk->data_end;

	if (walk->table.pointer)
		base = runtime_read_word(walk, base - walk->table.pointer);
	walk->root = base + walk->table.offset;
	walk->record = (struct runtime_record){ .type = RECORD_RUNTIME, .kind = walk->table.kind };
	walk->function.kind = walk->table.kind;
	walk->function.is_stub = false;
	runtime_clear_texts(walk);
	walk->frames.size = walk->objects.size = walk->texts.size = 0;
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
