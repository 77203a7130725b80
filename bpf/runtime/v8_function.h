/* Reads a JavaScript function's name and script, from its SharedFunctionInfo. */
#pragma once

#include "bpf/runtime/v8_lines.h"

/* In the flags of a ScopeInfo. */
#define V8_HAS_CLASS_VARIABLE 0x400
#define V8_HAS_NAME 0x3000
#define V8_HAS_INFERRED_NAME 0x4000

/* So many of a scope's variables have their names in one table. */
#define V8_MANY_LOCALS 75

/* A ScopeInfo whose names of variables begin here has its place in the script before them. */
#define V8_NAMES_AFTER_PLACE 48

static long v8_copy_piece(__u32 index __attribute__((unused)), struct runtime_loop *loop)
{
	struct runtime_walk *walk = loop->walk;
	struct v8_walk *v8 = &walk->v8;
	__u64 used = v8->used, size;

	if (!v8->string_count || v8->string_steps < 0)
		return 1;
	if (!v8_step_to_piece(walk))
		return 0;
	if (!v8->width)
		return 1;
	size = v8->length * v8->width;
	v8->length = v8->skipped = 0;
	v8->used = runtime_least(used + 2 + size, v8->room + 1);
	OPAQUE(used);
	if (v8->used > v8->room || used > MAX_FUNCTION_NAME + MAX_FUNCTION_TEXT - 2)
		return 1;
	v8->pieces[used] = 2 * size + v8->width - 1;
	v8->pieces[used + 1] = size >> 7;
	if (runtime_read_within(walk, &v8->pieces[used + 2], MAX_FUNCTION_TEXT, size,
				v8->characters))
		return 0;
	v8->width = 0;
	return 1;
}

/* Copies the open string, if there is one, to that part of the pieces. Returns a fault. */
RUNTIME_INLINE enum runtime_fault v8_copy_text(struct runtime_walk *walk, struct runtime_text *text,
					       __u32 start, __u32 room)
{
	struct runtime_loop loop = { walk };
	struct v8_walk *v8 = &walk->v8;

	v8->used = start;
	v8->room = start + room;
	v8->width = 1;
	RUNTIME_LOOP(2 * room, v8_copy_piece, &loop);
	*text = (struct runtime_text){ start, .shape = { v8->used - start, TEXT_IN_PIECES } };
	if (v8->used > v8->room || v8->string_count >= V8_PENDING_STRINGS)
		return RUNTIME_LONG_NAME;
	if (v8->width && !v8->string_count)
		return RUNTIME_NO_FAULT;
	return v8->string_steps < 0 ? RUNTIME_LONG_NAME : RUNTIME_UNREADABLE;
}

/* Loads the place in a function's ScopeInfo where its names begin. Returns the flags, or 0. */
RUNTIME_INLINE __u32 v8_load_scope(struct runtime_walk *walk, __u64 scope)
{
	const struct v8_layout *layout = &walk->table.v8;
	__u64 locals, place;
	__u32 flags;

	if (v8_load(walk, scope, V8_SCOPE_LOCALS + 16) != layout->types.scope)
		return 0;
	flags = (__u32)v8_field(walk, V8_SCOPE_FLAGS) ?: (__u32)v8_integer(walk, V8_SCOPE_FLAGS);
	locals = (__u32)v8_integer(walk, V8_SCOPE_LOCALS);
	walk->v8.start = v8_integer(walk, V8_SCOPE_LOCALS + 8);
	place = walk->objects.object + layout->local_names +
		8 * (locals + (locals < V8_MANY_LOCALS ? locals : 1));
	if ((flags & V8_HAS_CLASS_VARIABLE) || !(flags & V8_HAS_NAME) ||
	    !runtime_load(walk, &walk->objects, place - 8,
			  layout->local_names < V8_NAMES_AFTER_PLACE ? 40 : 32, 0, 0))
		return 0;
	/* The name lies between two small integers, unlike those of variables. */
	if ((__u32)v8_field(walk, 0) || (__u32)v8_field(walk, 16))
		return 0;
	if (layout->local_names < V8_NAMES_AFTER_PLACE)
		walk->v8.start = v8_integer(walk, flags & V8_HAS_INFERRED_NAME ? 32 : 24);
	return flags;
}

/*
 * Sets walk->v8.start, and opens the function's name, or else the one that V8 has inferred from an
 * assignment. A function that has been compiled keeps both in its ScopeInfo.
 */
RUNTIME_GLOBAL int v8_open_name(struct runtime_walk *walk)
{
	__u64 inferred;
	__u32 flags;

	if (!walk || v8_load(walk, walk->v8.shared, walk->table.v8.literal_id + 4) !=
			     walk->table.v8.types.shared)
		return false;
	walk->v8.start = walk->v8.string_count = 0;
	if (!(__u32)v8_field(walk, walk->table.v8.literal_id)) /* it is the script itself */
		return true;
	flags = v8_load_scope(walk, v8_field(walk, walk->table.v8.name));
	inferred = flags & V8_HAS_INFERRED_NAME ? v8_field(walk, 24) : 0;
	if (flags && !v8_open_string(walk, v8_field(walk, 8)))
		v8_open_string(walk, inferred);
	return flags != 0;
}

/* A script of eval has no name, but may give itself one in a comment. */
RUNTIME_GLOBAL int v8_open_file(struct runtime_walk *walk)
{
	__u64 url;

	if (!walk ||
	    v8_load(walk, walk->v8.script, walk->table.v8.url + 8) != walk->table.v8.types.script)
		return false;
	url = v8_field(walk, walk->table.v8.url);
	if (!v8_open_string(walk, v8_field(walk, V8_SCRIPT_NAME)))
		v8_open_string(walk, url);
	return true;
}

/*
 * Makes it the function that was read last, and sets its id. Returns false for a built-in, which
 * has no script. The address keeps the functions of two isolates apart if one thread runs both, so
 * a function that has moved is read and sent again.
 */
RUNTIME_GLOBAL int v8_identify(struct runtime_walk *walk, __u64 shared)
{
	const struct v8_layout *layout;
	struct v8_walk *v8;
	__u32 literal, type;
	__u64 script;

	if (!walk)
		return false;
	layout = &walk->table.v8;
	v8 = &walk->v8;
	walk->function.id = RUNTIME_UNREADABLE;
	if (v8_load(walk, shared, layout->literal_id + 4) != layout->types.shared)
		return true;
	v8->shared = v8_loaded(walk);
	script = v8_field(walk, layout->script);
	literal = v8_field(walk, layout->literal_id);
	if (script != v8->script || !script) {
		type = v8_load(walk, script, V8_SCRIPT_ID + 8);
		if (type == layout->types.debug_info)
			type = v8_load(walk, v8_field(walk, V8_DEBUG_INFO_SCRIPT),
				       V8_SCRIPT_ID + 8);
		if (type != layout->types.script)
			return type == V8_NO_TYPE;
		v8->script = v8_loaded(walk);
		v8->script_key = runtime_hash_add(v8->seed, v8_field(walk, V8_SCRIPT_ID));
	}
	walk->function.id = runtime_hash_add(runtime_hash_add(v8->script_key, literal), v8->shared);
	return true;
}

/* Sends the function that was identified last, if it is new. Its id may become a fault. */
RUNTIME_GLOBAL int v8_announce(struct runtime_walk *walk)
{
	enum runtime_fault fault = RUNTIME_DAMAGED;

	if (!walk || runtime_is_fault(walk->function.id) || runtime_function_is_sent(walk))
		return 0;
	walk->function.is_stub = false;
	walk->function.first_line = 0;
	if (v8_open_name(walk))
		fault = v8_copy_text(walk, &walk->name, 0, MAX_FUNCTION_NAME);
	if (fault == RUNTIME_NO_FAULT)
		fault = v8_open_file(walk) ? v8_copy_text(walk, &walk->file, MAX_FUNCTION_NAME,
							  MAX_FUNCTION_TEXT) :
					     RUNTIME_UNREADABLE;
	if (fault == RUNTIME_NO_FAULT && !walk->name.shape.size) {
		walk->function.first_line = v8_find_line(walk, walk->v8.start);
		if (!walk->function.first_line &&
		    (walk->searches < V8_WINDOW_SEARCHES || walk->v8.fuel < 0))
			fault = RUNTIME_LONG_CODE;
		/* Another thread may be moving the source. No line would make a second name. */
		else if (!walk->function.first_line && !walk->v8.is_external && !walk->v8.has_zeros)
			fault = RUNTIME_UNREADABLE;
		/* node's own scripts lie in pages of its file that it may never have touched. */
		walk->function.id += !walk->function.first_line;
		if (fault == RUNTIME_NO_FAULT && runtime_function_is_sent(walk))
			return 0;
	}
	runtime_send_if_sound(walk, fault);
	return 0;
}

RUNTIME_GLOBAL int v8_announce_stub(struct runtime_walk *walk, __u32 stub)
{
	if (!walk)
		return 0;
	walk->function.id = hash_add(walk->seed, stub);
	walk->function.is_stub = true;
	walk->function.first_line = stub;
	walk->name.shape.size = walk->file.shape.size = 0;
	if (!runtime_function_is_sent(walk))
		runtime_send_if_sound(walk, RUNTIME_NO_FAULT);
	return 0;
}

/* Of an offset in the function that was identified last, or of its start if that is negative. */
RUNTIME_GLOBAL int v8_line_of(struct runtime_walk *walk, __s32 offset)
{
	if (!walk || runtime_is_fault(walk->function.id) || (offset < 0 && !v8_open_name(walk)))
		return 0;
	return (int)v8_find_line(walk, offset < 0 ? walk->v8.start : offset);
}
