/*
 * Finds the compiled code that holds a pc, and the functions that run there. A function's own
 * pointer to its code would not do: it leads to no loop that was compiled while it ran, and to no
 * code that has been replaced. So this looks back from the pc for the header of the instructions.
 */
#pragma once

#include "bpf/runtime/v8_function.h"
#include "bpf/runtime/v8_maglev.h"

#define V8_PAGE_SIZE 0x40000
#define V8_MAX_CODE_PAGES 8
#define V8_LARGE_CODE_START 0x5000 /* at the latest, in its page */
#define V8_NO_BLOCK (~0U) /* in the site of a place outside the heap */
#define V8_CODE_ALIGNMENT 32
#define V8_CODE_KINDS 16
#define V8_MAX_INLINING 64

/* In place of the id of a built-in that is inlined. */
#define V8_NO_FRAME (~0ULL)

/* An entry in the list of inlined calls: the call's position, and the number of its function. */
#define V8_INLINING_SIZE 16

/* The code of a table's last entry ends within so many bytes. Slow paths of all others follow. */
#define V8_LAST_ENTRY_SIZE 64

/* Loads the code whose instructions start there, if it holds the pc. */
RUNTIME_GLOBAL int v8_load_code(struct runtime_walk *walk, __u64 start, __u64 pc)
{
	const struct v8_layout *layout;
	struct v8_code *code;

	if (!walk)
		return false;
	layout = &walk->table.v8;
	code = &walk->v8.code;
	if (v8_load(walk, start - layout->instructions + 1, layout->instructions) !=
	    layout->types.instructions)
		return false;
	if (layout->code_start &&
	    (v8_load(walk, v8_field(walk, 8), layout->code_size + 4) != layout->types.code ||
	     v8_field(walk, layout->code_start) != start))
		return false;
	*code = (struct v8_code){ .object = v8_loaded(walk),
				  .start = start,
				  .data = v8_field(walk, layout->code_data),
				  .positions = v8_field(walk, layout->code_positions),
				  .kind = v8_field(walk, layout->code_flags) % V8_CODE_KINDS,
				  .size = v8_field(walk, layout->code_size) };
	return pc - start < code->size;
}

/* Ends with the cursor where the instructions start, or at 0. */
static long v8_search_header(__u32 index __attribute__((unused)), struct runtime_loop *loop)
{
	struct runtime_walk *walk = loop->walk;
	struct v8_walk *v8 = &walk->v8;
	__u64 header = v8->cursor - walk->table.v8.instructions, word;

	if (v8->cursor % V8_PAGE_SIZE <= walk->table.v8.instructions || --v8->fuel < 0 ||
	    !runtime_load(walk, &walk->texts, header, 8, RUNTIME_WINDOW_SIZE - 8, 0)) {
		v8->cursor = 0;
		return 1;
	}
	word = runtime_field(&walk->texts, 0);
	if (v8_is_object(word)) {
		v8->fuel -= V8_READ_FUEL;
		if (v8_type_of_map(walk, word) == walk->table.v8.types.instructions)
			return 1;
	}
	v8->cursor -= V8_CODE_ALIGNMENT;
	return 0;
}

/*
 * Ends with the cursor in the page that has the code's header, or at 0. A page of the heap starts
 * with its size or its flags, and then a small number or a pointer. Large code has one to itself.
 */
static long v8_search_page(__u32 index, struct runtime_loop *loop)
{
	struct runtime_walk *walk = loop->walk;
	__u64 page = (walk->v8.place / V8_PAGE_SIZE - index) * V8_PAGE_SIZE;

	if (!runtime_load(walk, &walk->texts, page, 16, 0, 0))
		return 1;
	if (runtime_field(&walk->texts, 0) - 1 >= 1ULL << 32 ||
	    runtime_field(&walk->texts, 8) >> V8_MAP_BITS)
		return 0;
	walk->v8.cursor = index ? page + V8_LARGE_CODE_START : walk->v8.place;
	return 1;
}

/* Sets walk->v8.code to what holds the place, and takes what the memo has for that as the site. */
RUNTIME_GLOBAL int v8_find_code(struct runtime_walk *walk)
{
	struct runtime_loop loop = { walk };
	struct v8_walk *v8;
	__u64 pc, key;

	if (!walk || walk->v8.place / V8_PAGE_SIZE == walk->v8.foreign_page)
		return false;
	v8 = &walk->v8;
	pc = v8->place;
	key = hash_add(v8->seed, pc);
	if (runtime_recall_site(&v8->site, key) && v8->site.block != V8_NO_BLOCK &&
	    v8_load_code(walk, pc - v8->site.block, pc))
		return true;
	v8->cursor = 0;
	if (!runtime_site_holds(&v8->site, key, runtime_epoch()) || v8->site.block != V8_NO_BLOCK)
		RUNTIME_LOOP(V8_MAX_CODE_PAGES, v8_search_page, &loop);
	v8->site = (struct runtime_site){ .block = V8_NO_BLOCK };
	if (v8->cursor) {
		v8->cursor -= v8->cursor % V8_CODE_ALIGNMENT;
		RUNTIME_LOOP(V8_PAGE_SIZE / V8_CODE_ALIGNMENT, v8_search_header, &loop);
		if (!v8->cursor || !v8_load_code(walk, v8->cursor, pc))
			return false;
		v8->site.block = pc - v8->cursor;
	} else {
		v8->foreign_page = pc / V8_PAGE_SIZE;
	}
	runtime_keep_site(&v8->site, key, runtime_epoch());
	return v8->cursor != 0;
}

/* Reads what optimized code was made from. Its stamp is one that no other code has. */
RUNTIME_GLOBAL int v8_load_origin(struct runtime_walk *walk)
{
	const struct v8_layout *layout;
	struct v8_code *code;

	if (!walk)
		return false;
	layout = &walk->table.v8;
	code = &walk->v8.code;
	if (v8_load(walk, code->data, layout->inlined + 8) == V8_NO_TYPE ||
	    V8_ARRAY_DATA + 8ULL * v8_length(walk) <= layout->inlined)
		return false;
	code->stamp = runtime_hash_add(walk->v8.seed + runtime_epoch(), code->object);
	code->stamp = runtime_hash_add(code->stamp, v8_field(walk, layout->optimization_id));
	code->shared = v8_field(walk, layout->optimized);
	code->literals = v8_field(walk, layout->literals);
	code->inlined = v8_field(walk, layout->inlined);
	return true;
}

/* The SharedFunctionInfo that optimized code is for. Some releases have it in a wrapper. */
RUNTIME_GLOBAL int v8_unwrap_origin(struct runtime_walk *walk)
{
	__u32 type = walk ? v8_load(walk, walk->v8.code.shared, 16) : V8_NO_TYPE;

	if (walk && type != V8_NO_TYPE && type != walk->table.v8.types.shared)
		walk->v8.code.shared = v8_field(walk, 8);
	return 0;
}

/* Loads an element of an array, whose length counts in units of that size. */
RUNTIME_GLOBAL int v8_load_element(struct runtime_walk *walk, __u64 array, __u64 place, __u64 unit)
{
	return walk && v8_load(walk, array, V8_ARRAY_DATA) != V8_NO_TYPE &&
	       place < unit * v8_length(walk) &&
	       runtime_load(walk, &walk->objects, walk->objects.object + V8_ARRAY_DATA + place,
			    unit == 1 ? V8_INLINING_SIZE : unit, 0, 0);
}

RUNTIME_INLINE bool v8_load_inlining(struct runtime_walk *walk, __u32 inlining)
{
	return v8_load_element(walk, walk->v8.code.inlined, (inlining - 1ULL) * V8_INLINING_SIZE,
			       1);
}

/* The SharedFunctionInfo of an inlined call, or 0. A recursive one has no number of its own. */
RUNTIME_INLINE __u64 v8_find_inlined(struct runtime_walk *walk, __u32 inlining)
{
	__s32 number = -1;

	if (inlining && !v8_load_inlining(walk, inlining))
		return 0;
	if (inlining)
		number = (__s32)v8_field(walk, 8);
	if (number < 0) {
		v8_unwrap_origin(walk);
		return walk->v8.code.shared;
	}
	/* The second bit marks a weak reference. */
	return v8_load_element(walk, walk->v8.code.literals, 8ULL * number, 8) ?
		       v8_field(walk, 0) & ~2ULL :
		       0;
}

/* Leaves the position of the frame's pc, or of the call that the site is inlined by. */
RUNTIME_INLINE bool v8_find_site_position(struct runtime_walk *walk, __u32 inlining)
{
	struct v8_walk *v8 = &walk->v8;
	struct v8_table *table = &v8->table;

	if (inlining) {
		if (!v8_load_inlining(walk, inlining))
			return false;
		table->position = v8_field(walk, 0);
		return V8_INLINING_OF(table->position) < inlining;
	}
	if (!v8_find_position(walk, v8->code.positions, (__s32)(v8->place - v8->code.start))) {
		walk->fault = RUNTIME_NO_CODE;
		v8->is_partial = true;
		table->position = table->is_found = 0;
	} else if (!table->is_found && !table->position && !v8->frame.exact &&
		   v8->code.kind == walk->table.v8.baseline_kind + 1U) {
		v8_find_call_position(walk, v8->place + 1 - v8->code.start);
		v8->is_partial |= v8->fuel < 0;
	} else if (!table->is_found && V8_INLINING_OF(table->position) &&
		   (v8->frame.exact || table->wanted - table->offset > V8_LAST_ENTRY_SIZE)) {
		table->position = 0;
	}
	return true;
}

/* Adds the frame of one function in optimized code, from the innermost outwards. */
static long v8_take_site(__u32 level, struct runtime_loop *loop)
{
	struct runtime_walk *walk = loop->walk;
	struct v8_walk *v8 = &walk->v8;
	struct runtime_site *site = &v8->site;
	__u32 inlining = level ? site->outer : 0;
	__u64 key = level ? hash_add(v8->code.stamp, inlining) : hash_add(v8->seed, v8->place);
	bool is_program = true, has_line;
	__u64 position;

	if ((level && !runtime_recall_site(site, key)) ||
	    !runtime_site_holds(site, key, v8->code.stamp)) {
		*site = (struct runtime_site){ .block = v8->place - v8->code.start };
		v8->is_partial = false;
		walk->function.id = RUNTIME_UNREADABLE;
		if (v8_find_site_position(walk, inlining)) {
			position = v8->table.position;
			has_line = position || (!level && v8->table.is_found);
			site->outer = V8_INLINING_OF(position);
			is_program = v8_identify(walk, v8_find_inlined(walk, site->outer));
			v8_announce(walk);
			if (RUNTIME_LINES(walk) && has_line)
				site->position = v8_line_of(walk, V8_OFFSET_OF(position));
		}
		site->function = is_program ? walk->function.id : V8_NO_FRAME;
		if (!is_program || (!runtime_is_fault(site->function) && !v8->is_partial))
			runtime_keep_site(site, key, v8->code.stamp);
	}
	walk->function.id = site->function;
	if (site->function != V8_NO_FRAME && !runtime_add_frame(walk, site->position, 0))
		return runtime_end(walk, RUNTIME_TOO_DEEP);
	if (!site->outer)
		return 1;
	return 0;
}

RUNTIME_INLINE void v8_take_optimized(struct runtime_walk *walk)
{
	struct runtime_loop loop = { walk };

	RUNTIME_LOOP(V8_MAX_INLINING, v8_take_site, &loop);
}

/* The line of a bytecode in the function that was identified last, or 0. */
RUNTIME_INLINE __u32 v8_line_of_bytecode(struct runtime_walk *walk, __u64 array, __s32 offset)
{
	const struct v8_layout *layout = &walk->table.v8;

	if (offset <= V8_NO_OFFSET ||
	    v8_load(walk, array, layout->bytecode_positions + 8) != layout->types.bytecode ||
	    !v8_find_position(walk, v8_field(walk, layout->bytecode_positions), offset))
		return 0;
	return v8_line_of(walk, V8_OFFSET_OF(walk->v8.table.position));
}

/*
 * Adds a frame of the function that was identified last. It is at an offset in that bytecode, or
 * in the baseline code that was made from it.
 */
RUNTIME_GLOBAL int v8_take_unoptimized(struct runtime_walk *walk, __u64 array, __s32 offset,
				       bool is_baseline)
{
	struct runtime_site *site;
	__u64 key;

	if (!walk)
		return 0;
	site = &walk->v8.site;
	v8_announce(walk);
	key = hash_add(walk->function.id, 2ULL * offset + is_baseline);
	if (!RUNTIME_LINES(walk)) {
		site->position = 0;
	} else if (!runtime_recall_site(site, key) || !runtime_site_holds(site, key, 0)) {
		/* A table that is too long for a full tank is not tried again. */
		bool is_full = walk->v8.fuel >= V8_FUEL;

		walk->v8.is_partial = false;
		site->position = v8_line_of_bytecode(
			walk, array, is_baseline ? v8_find_bytecode(walk, offset) : offset);
		if (site->position || (is_full && !walk->v8.is_partial))
			runtime_keep_site(site, key, 0);
	}
	if (!runtime_add_frame(walk, site->position, 0))
		runtime_end(walk, RUNTIME_TOO_DEEP);
	return 0;
}
