/*
 * The walk of a thread's Python frames. It finds the thread in the interpreter's own list, so it
 * needs neither the GIL nor any knowledge of how the C library keeps thread-local data.
 */
#pragma once

#include "bpf/runtime/walk.h"

/* A pthread_t is the thread pointer, or on arm64 the address of a struct just below it. */
#define CPYTHON_THREAD_REACH 4096

/* struct _gil_runtime_state, with the largest mutexes that any C library has. */
#define CPYTHON_GIL_SIZE 232

/* From 3.12, a frame with this owner or a later one lies on the C stack, and stands for no code. */
#define CPYTHON_ENTRY_OWNER 3

/* Each function may follow an entry from C, and the trampoline of a call to __init__. */
#define CPYTHON_MAX_STEPS (3 * MAX_RUNTIME_FRAMES + 4)

/* A bit for each number of bytes that a character may have. */
#define CPYTHON_TEXT_WIDTHS (1 << 1 | 1 << 2 | 1 << 4)

/* What is read around the header of a text: most likely all of it, and other names of its file. */
#define CPYTHON_BEFORE_TEXT 640
#define CPYTHON_AFTER_TEXT 128

/* The start of the interpreter's loop, in bytes, where it links its frame to the others. */
#define CPYTHON_PROLOGUE_SIZE 512

/* 3.11 and 3.12 keep a _PyCFrame on the C stack for each call from C: its frame, then the next. */
RUNTIME_INLINE bool cpython_has_calls(const struct runtime_walk *walk)
{
	return walk->table.python.minor == 11 || walk->table.python.minor == 12;
}

RUNTIME_INLINE __u64 cpython_read_call(struct runtime_walk *walk, __u64 call, bool wants_outer)
{
	return call ? runtime_read_word(walk, call + 8ULL * (wants_outer +
							     (walk->table.python.minor == 11))) :
		      0;
}

RUNTIME_INLINE bool cpython_is_entry(const struct runtime_walk *walk)
{
	const struct cpython_layout *layout = &walk->table.python;

	return layout->minor >= 12 &&
	       (__u8)runtime_field(&walk->frames, layout->at.owner) >= CPYTHON_ENTRY_OWNER;
}

/* Until 3.10 each frame has, but for that of a generator which only passes an exception on. */
RUNTIME_INLINE bool cpython_has_own_loop(const struct runtime_walk *walk)
{
	const struct cpython_layout *layout = &walk->table.python;

	return layout->minor == 10 ? (__s32)runtime_field(&walk->frames, layout->at.owner) < 0 :
				     layout->minor < 10;
}

/* By a thread's pointer or its id, which seldom differ in these bits. No stack is smaller. */
RUNTIME_INLINE __u64 *cpython_known_thread(struct runtime_walk *walk, __u64 id)
{
	return runtime_memo(walk, hash_add(walk->seed, id >> 15) + walk->python.interpreter);
}

/* Goes on to the next interpreter, and there to the thread that was this one last time. */
RUNTIME_INLINE bool cpython_enter_interpreter(struct runtime_walk *walk)
{
	const struct cpython_layout *layout = &walk->table.python;
	struct cpython_walk *python = &walk->python;
	__u64 gil = walk->root + layout->at.gil, *known;

	python->interpreter = runtime_read_word(
		walk, python->interpreter ? python->interpreter + layout->at.next_interpreter :
					    walk->root + layout->at.interpreters);
	known = cpython_known_thread(walk, walk->thread_pointer);
	if (!python->interpreter || !known)
		return false;
	if (walk->futex && layout->minor >= 12)
		gil = runtime_read_word(walk, python->interpreter + layout->at.gil);
	walk->waits_for_lock |= walk->futex && walk->futex - gil < CPYTHON_GIL_SIZE;
	python->thread = walk->thread ?: *known;
	python->first_thread = runtime_read_word(walk, python->interpreter + layout->at.threads);
	return true;
}

/*
 * Takes the innermost frame of the thread's state that was loaded, if it has one. A state that has
 * none may be freed, or be of a thread that has yet to start and still has its creator's id.
 */
RUNTIME_INLINE bool cpython_take_thread(struct runtime_walk *walk)
{
	const struct cpython_layout *layout = &walk->table.python;
	struct cpython_walk *python = &walk->python;
	__u64 id = runtime_field(&walk->objects, layout->at.thread_id);

	if (runtime_field(&walk->objects, layout->at.interpreter) != python->interpreter ||
	    (walk->thread_pointer - id >= CPYTHON_THREAD_REACH && !walk->is_only_thread))
		return false;
	python->frame = python->outer_call = runtime_field(&walk->objects, layout->at.frame);
	if (python->skips_call)
		python->outer_call = cpython_read_call(walk, python->outer_call, true);
	if (cpython_has_calls(walk))
		python->frame = cpython_read_call(walk, python->outer_call, false);
	/* From 3.15, a frame with no caller stands for none. */
	return python->frame &&
	       (layout->minor < 15 || runtime_read_word(walk, python->frame + layout->at.caller));
}

static long cpython_search_step(__u32 index __attribute__((unused)), struct runtime_loop *loop)
{
	struct runtime_walk *walk = loop->walk;
	struct cpython_walk *python = &walk->python;
	bool loaded;
	__u64 *known;

	walk->searches--;
	if (!python->thread && !python->first_thread)
		return !cpython_enter_interpreter(walk);
	loaded = python->thread && runtime_load(walk, &walk->objects, python->thread,
						walk->table.python.thread_size, 0, 0);
	if (loaded) {
		__u64 id = runtime_field(&walk->objects, walk->table.python.at.thread_id);
		bool is_own = cpython_take_thread(walk);

		/* Each thread that the search passes is spared its own. */
		known = cpython_known_thread(walk, is_own ? walk->thread_pointer : id);
		if (known && *known != python->thread && !python->first_thread)
			*known = python->thread;
		if (is_own) {
			walk->thread = python->thread;
			return runtime_end(walk, RUNTIME_NO_FAULT);
		}
	}
	if (python->first_thread)
		python->thread = python->first_thread;
	else
		python->thread =
			loaded ? runtime_field(&walk->objects, walk->table.python.at.next_thread) :
				 0;
	python->first_thread = 0;
	return 0;
}

/* Finds and hashes the characters of a str. */
RUNTIME_GLOBAL int cpython_read_text(struct runtime_walk *walk, struct runtime_text *text,
				     __u64 object, __u64 limit)
{
	const struct cpython_layout *layout;
	__u64 state, width, length;

	if (!walk || !text)
		return 0;
	layout = &walk->table.python;
	text->hash = RUNTIME_UNREADABLE;
	if (!runtime_load(walk, &walk->texts, object, layout->at.text_data, CPYTHON_BEFORE_TEXT,
			  CPYTHON_AFTER_TEXT))
		return 0;
	state = runtime_field(&walk->texts, layout->at.text_state) >> layout->text_shift % 32;
	length = runtime_field(&walk->texts, layout->at.text_length);
	width = state & 7;
	text->hash = CPYTHON_TEXT_WIDTHS >> width & 1 ? RUNTIME_LONG_NAME : RUNTIME_DAMAGED;
	if (text->hash == RUNTIME_DAMAGED || length > limit || length * width > limit)
		return 0;
	text->shape = (struct function_text){ length * width, width };
	text->address = object + layout->at.text_data;
	/* All but a compact ASCII text have a longer header, and then a pointer if not compact. */
	if ((state & 24) != 24)
		text->address += layout->minor < 12 ? 24 : 16;
	if (!(state & 8))
		text->address = runtime_read_word(walk, text->address);
	text->hash = runtime_hash_bytes(walk, text->address, length * width);
	return 0;
}

/* A table that can't be read is taken for an empty one, which gives no lines. */
RUNTIME_GLOBAL int cpython_read_lines(struct runtime_walk *walk, __u64 object)
{
	struct runtime_text *table;
	__u64 size;

	if (!walk)
		return 0;
	table = &walk->line_table;
	size = runtime_read_word(walk, object + walk->table.python.at.bytes_size);
	table->address = object + walk->table.python.at.bytes_data;
	table->hash =
		runtime_hash_bytes(walk, table->address, runtime_least(size, RUNTIME_WINDOW_SIZE));
	table->shape.size =
		runtime_is_fault(table->hash) ? 0 : runtime_least(size, MAX_FUNCTION_LINES);
	/* Of a long one, only the start is hashed. */
	if (size > RUNTIME_WINDOW_SIZE)
		table->hash = hash_add(hash_add(table->hash, object), size);
	return 0;
}

/*
 * Makes walk->function that of a code object. Its id is 0 for the trampoline between a call and
 * __init__, which has one text for its name and its file. Returns false if it can't be read.
 */
RUNTIME_INLINE bool cpython_read_code(struct runtime_walk *walk, __u64 code)
{
	const struct cpython_offsets *at = &walk->table.python.at;
	__u64 name, file, lines;

	if (!runtime_load(walk, &walk->objects, code + (at->first_line & ~7),
			  walk->table.python.code_size - (at->first_line & ~7), 0, 0))
		return false;
	walk->objects.object = code;
	name = runtime_field(&walk->objects, at->name);
	file = runtime_field(&walk->objects, at->file);
	lines = runtime_field(&walk->objects, at->lines);
	walk->python.code = code;
	walk->python.copies = runtime_field(&walk->objects, at->copies);
	walk->function.first_line = runtime_field(&walk->objects, at->first_line);
	walk->function.id = 0;
	if (name == file && !walk->function.first_line)
		return true;
	/*
	 * Another function may take the address of the code, and of its name too. Even co_version
	 * repeats, as each interpreter counts anew. So only the texts tell functions apart.
	 */
	cpython_read_text(walk, &walk->name, name, MAX_FUNCTION_NAME);
	if (file != walk->python.file)
		cpython_read_text(walk, &walk->file, file, MAX_FUNCTION_TEXT);
	walk->python.file = file;
	if (RUNTIME_LINES(walk))
		cpython_read_lines(walk, lines);
	runtime_announce_function(walk);
	return true;
}

/* Before 3.11 a frame has a number, then a pointer: without the GIL, into a copy of the code. */
RUNTIME_INLINE __u32 cpython_position(struct runtime_walk *walk, __u64 instruction, __u32 copy)
{
	const struct cpython_layout *layout = &walk->table.python;

	if (layout->minor < 11)
		return instruction << (layout->minor == 10);
	if (layout->at.copies)
		return instruction - runtime_read_word(walk, walk->python.copies + 8 + 8ULL * copy);
	return instruction - walk->python.code - layout->at.bytecode;
}

RUNTIME_INLINE void cpython_enter_outer_call(struct runtime_walk *walk)
{
	struct cpython_walk *python = &walk->python;

	python->call = python->outer_call;
	python->outer_call = cpython_read_call(walk, python->call, true);
	python->outer_frame = cpython_read_call(walk, python->outer_call, false);
}

/* Adds the frame that was loaded. Returns an enum runtime_fault. */
RUNTIME_INLINE int cpython_add_frame(struct runtime_walk *walk)
{
	const struct cpython_offsets *at = &walk->table.python.at;
	__u64 code = runtime_field(&walk->frames, at->code) & ~7ULL; /* from 3.14, less its tag */
	__u64 instruction = runtime_field(&walk->frames, at->instruction);
	__u32 copy = runtime_field(&walk->frames, at->copy_index);

	if (code != walk->python.code && !cpython_read_code(walk, code))
		return RUNTIME_UNREADABLE;
	if (walk->function.id &&
	    !runtime_add_frame(
		    walk, RUNTIME_LINES(walk) ? cpython_position(walk, instruction, copy) : 0, 0))
		return RUNTIME_TOO_DEEP;
	return RUNTIME_NO_FAULT;
}

static long cpython_frame_step(__u32 index, struct runtime_loop *loop)
{
	struct runtime_walk *walk = loop->walk;
	const struct cpython_layout *layout = &walk->table.python;
	struct cpython_walk *python = &walk->python;
	__u64 frame = python->frame, anchor = frame;
	int fault = RUNTIME_NO_FAULT;

	if (!frame)
		return runtime_end(walk, python->outer_frame ? RUNTIME_DAMAGED : RUNTIME_NO_FAULT);
	/* A circle comes back to the frame of the last step whose number was a power of two. */
	if (frame == python->earlier_frame)
		return runtime_end(walk, RUNTIME_DAMAGED);
	if (!(index & (index - 1)))
		python->earlier_frame = frame;
	/* From 3.11, most frames lie just above their callers. */
	if (!runtime_load(walk, &walk->frames, frame, layout->frame_size,
			  python->callee - frame < RUNTIME_WINDOW_SIZE / 2 ?
				  RUNTIME_WINDOW_SIZE - layout->frame_size :
				  0,
			  0))
		return runtime_end(walk, RUNTIME_UNREADABLE);
	python->callee = frame;
	python->frame = runtime_field(&walk->frames, layout->at.caller);
	if (!cpython_is_entry(walk)) {
		fault = cpython_add_frame(walk);
		anchor = cpython_has_own_loop(walk) ? ANCHOR_UNKNOWN : 0;
	}
	if (fault != RUNTIME_NO_FAULT)
		return runtime_end(walk, fault);
	if (cpython_has_calls(walk) && python->frame == python->outer_frame) {
		anchor = python->call;
		cpython_enter_outer_call(walk);
	}
	if (anchor)
		runtime_anchor_frames(walk, anchor);
	return 0;
}

RUNTIME_GLOBAL int cpython_try_walk(struct runtime_walk *walk, bool skips_call)
{
	struct runtime_loop loop = { walk };

	if (!walk)
		return 0;
	runtime_begin(walk);
	walk->function.version = walk->table.python.minor;
	walk->python.skips_call = skips_call;
	walk->python.interpreter = walk->python.thread = walk->python.first_thread = 0;
	walk->python.callee = walk->python.earlier_frame = walk->python.outer_frame = 0;
	walk->python.code = walk->python.file = ~0ULL;
	walk->fault = RUNTIME_NO_THREAD;
	RUNTIME_LOOP(walk->searches, cpython_search_step, &loop);
	if (walk->fault != RUNTIME_NO_FAULT) {
		walk->fault = walk->searches ? RUNTIME_NO_THREAD : RUNTIME_MANY_THREADS;
		return 0;
	}
	if (cpython_has_calls(walk))
		cpython_enter_outer_call(walk);
	walk->fault = RUNTIME_NOT_WALKED;
	RUNTIME_LOOP(CPYTHON_MAX_STEPS, cpython_frame_step, &loop);
	if (walk->fault == RUNTIME_NOT_WALKED)
		runtime_end(walk, RUNTIME_DAMAGED);
	return 0;
}

/* The loop links its _PyCFrame before it fills that in. Until then, the next one holds. */
RUNTIME_INLINE void cpython_walk(struct runtime_walk *walk)
{
	cpython_try_walk(walk, false);
	if (walk->fault != RUNTIME_NO_FAULT && cpython_has_calls(walk) &&
	    walk->pc - (walk->root + walk->table.python.loop) < CPYTHON_PROLOGUE_SIZE)
		cpython_try_walk(walk, true);
}
