/* Reads the objects in V8's heap, and the characters of its strings. */
#pragma once

#include "bpf/runtime/walk.h"

/*
 * Fuel counts the steps through code and its tables, of some 15 ns each. Any sample gets the first
 * amount. The rest comes out of the walk's searches, which rations it.
 */
#define V8_FREE_FUEL 16384
#define V8_FUEL_PER_SEARCH 8
#define V8_FUEL 65536 /* the most that one loop takes */

/* Strings have steps of their own, so that long code costs no name. */
#define V8_STRING_STEPS 8192

/* So many of them count for a step that reads an object. */
#define V8_READ_FUEL 32

#define V8_NO_TYPE 0xffff
#define V8_MAP_BITS 48

RUNTIME_INLINE bool v8_is_object(__u64 word)
{
	return word % 8 == 1 && word > SNAPSHOT_PAGE_SIZE && !(word >> V8_MAP_BITS);
}

/* A field of the object that was loaded last. */
RUNTIME_INLINE __u64 v8_field(const struct runtime_walk *walk, __u64 offset)
{
	return runtime_field(&walk->objects, offset);
}

/* A field that holds a small integer. */
RUNTIME_INLINE __s32 v8_integer(const struct runtime_walk *walk, __u64 offset)
{
	return (__s32)(v8_field(walk, offset) >> 32);
}

RUNTIME_INLINE int v8_type_of_map(struct runtime_walk *walk, __u64 map)
{
	__u64 *known, type;

	if (!v8_is_object(map))
		return V8_NO_TYPE;
	known = &walk->v8.known_maps[hash_add(0, map) % V8_KNOWN_MAPS];
	if ((*known ^ map) << (64 - V8_MAP_BITS)) {
		type = runtime_read_word(walk, map - 1 + 8);
		*known = map | (type ? type >> 8 * (V8_MAP_TYPE - 8) : V8_NO_TYPE) << V8_MAP_BITS;
	}
	return (int)(*known >> V8_MAP_BITS);
}

/* Of the object that was loaded last. It then has its new address in place of its map. */
RUNTIME_INLINE bool v8_has_moved(const struct runtime_walk *walk)
{
	return v8_is_object(v8_field(walk, 0) + 1);
}

/*
 * Loads so many bytes of an object, and returns its type. One that the collector has moved keeps
 * its old fields, while the new ones may not be written yet. But a string may turn into one of
 * another form.
 */
RUNTIME_GLOBAL int v8_load(struct runtime_walk *walk, __u64 object, __u64 size)
{
	bool has_moved;
	__u64 map;
	int type;

	if (!walk || !v8_is_object(object) ||
	    !runtime_load(walk, &walk->objects, object - 1, size, 0, 16))
		return V8_NO_TYPE;
	map = v8_field(walk, 0);
	has_moved = v8_has_moved(walk);
	type = v8_type_of_map(walk, has_moved ? runtime_read_word(walk, map) : map);
	return has_moved && type < V8_FIRST_NON_STRING ? V8_NO_TYPE : type;
}

/* The object that was loaded last. */
RUNTIME_INLINE __u64 v8_loaded(const struct runtime_walk *walk)
{
	return walk->objects.object + 1;
}

/* Of the array that was loaded last. Releases differ in which half of the word they use. */
RUNTIME_INLINE __u32 v8_length(const struct runtime_walk *walk)
{
	return (__u32)v8_field(walk, V8_ARRAY_LENGTH) ?: (__u32)v8_integer(walk, V8_ARRAY_LENGTH);
}

/* Makes a string the one that is taken apart. Tells whether it is one, and not empty, or may be. */
RUNTIME_INLINE bool v8_open_string(struct runtime_walk *walk, __u64 string)
{
	int type = v8_load(walk, string, V8_STRING_DATA);
	struct v8_walk *v8 = &walk->v8;

	v8->strings[0] = string;
	v8->skipped = v8->length = 0;
	v8->string_count = type == V8_NO_TYPE ? v8_is_object(string) :
						type < V8_FIRST_NON_STRING &&
							(__u32)v8_field(walk, V8_STRING_LENGTH);
	return v8->string_count;
}

/*
 * Takes a step towards the next piece. Returns true once it has set the characters, their number
 * and their width, or has failed and left no width.
 */
RUNTIME_INLINE bool v8_step_to_piece(struct runtime_walk *walk)
{
	struct v8_walk *v8 = &walk->v8;
	__u64 *string = &v8->strings[(v8->string_count - 1) % V8_PENDING_STRINGS];
	__u32 type = v8_load(walk, *string, V8_STRING_DATA), form = type & V8_STRING_FORM;

	v8->string_steps--;
	v8->width = 0;
	v8->is_external = type < V8_FIRST_NON_STRING && form == V8_EXTERNAL;
	v8->characters = walk->objects.object + V8_STRING_DATA;
	if (type >= V8_FIRST_NON_STRING || (type & V8_UNCACHED) ||
	    (form != V8_SEQUENTIAL &&
	     !runtime_load(walk, &walk->objects, walk->objects.object,
			   form == V8_THIN ? V8_STRING_MORE : V8_STRING_MORE + 8, 0, 0)))
		return true;
	if (form == V8_JOINED) {
		*string = v8_field(walk, V8_STRING_MORE);
		if (v8->string_count >= V8_PENDING_STRINGS)
			return true;
		string = &v8->strings[v8->string_count++ % V8_PENDING_STRINGS];
	} else if (!v8->length) {
		v8->length = v8_field(walk, V8_STRING_LENGTH);
	}
	if (form == V8_SLICED)
		v8->skipped += v8_integer(walk, V8_STRING_MORE);
	if (form != V8_SEQUENTIAL && form != V8_EXTERNAL) {
		*string = v8_field(walk, V8_STRING_DATA);
		return false;
	}
	if (form == V8_EXTERNAL)
		v8->characters = v8_field(walk, V8_STRING_MORE);
	v8->width = type & V8_ONE_BYTE ? 1 : 2;
	v8->characters += v8->width * v8->skipped;
	v8->string_count--;
	return true;
}
