/*
 * Finds the line of an offset in a script. V8 keeps no table for that, so this counts the ends of
 * lines in the source, and remembers its count at every few pages.
 */
#pragma once

#include "bpf/runtime/site_memo.h"
#include "bpf/runtime/v8_object.h"

#define V8_COUNT_BLOCK 8192
#define V8_MAX_BLOCKS 16384

/* The collector copies no object that is larger. */
#define V8_MAX_COPIED (128 * 1024)

/* Each window of a source uses up so many of a walk's searches. That rations the long counts. */
#define V8_WINDOW_SEARCHES 2

static long v8_find_source(__u32 index __attribute__((unused)), struct runtime_loop *loop)
{
	return v8_step_to_piece(loop->walk) ? 1 : 0;
}

/* Goes back a block, until the count at its start is known. */
static long v8_recall_count(__u32 index __attribute__((unused)), struct runtime_loop *loop)
{
	struct v8_walk *v8 = &loop->walk->v8;
	__u64 key = hash_add(v8->script_key, v8->counted);
	struct runtime_site site;

	v8->fuel -= V8_READ_FUEL;
	if (!v8->counted || v8->fuel < 0)
		return 1;
	if (runtime_recall_site(&site, key) && runtime_site_holds(&site, key, 0)) {
		v8->line = site.position;
		return 1;
	}
	v8->counted -= V8_COUNT_BLOCK;
	return 0;
}

/*
 * Of the bytes in the window of texts, which spaces must fill up to a whole word. Notes whether a
 * word ends in two zero bytes, as pointers, small integers and untouched memory do.
 */
RUNTIME_INLINE __u32 v8_count_newlines(struct runtime_walk *walk, __u64 size)
{
	__u64 ones = walk->v8.width == 1 ? 0x0101010101010101 : 0x0001000100010001;
	__u64 top = 8 * walk->v8.width - 1, rest = (ones << top % 16) - ones, sums = 0, zeros = 0;

	OPAQUE(ones);
	for (__u64 i = 0; i < RUNTIME_WINDOW_WORDS && 8 * i < size; i++) {
		__u64 other = walk->texts.words[i] ^ ones * '\n';

		sums += ~(((other & rest) + rest) | other) >> top % 16 & ones;
		zeros |= (walk->texts.words[i] >> 48) - 1;
	}
	walk->v8.has_zeros = zeros >> 63;
	sums = (sums & 0x00ff00ff00ff00ff) + (sums >> 8 & 0x00ff00ff00ff00ff);
	return sums * 0x0001000100010001 >> 48;
}

static long v8_count_window(__u32 index __attribute__((unused)), struct runtime_loop *loop)
{
	struct runtime_walk *walk = loop->walk;
	struct v8_walk *v8 = &walk->v8;
	__u64 size = runtime_least(v8->uncounted, RUNTIME_WINDOW_SIZE);

	if (!size || walk->searches < V8_WINDOW_SEARCHES)
		return 1;
	walk->searches -= V8_WINDOW_SEARCHES;
	walk->texts.size = 0;
	walk->texts.words[size / 8 % RUNTIME_WINDOW_WORDS] = ' ' * 0x0101010101010101;
	if (!runtime_read_within(walk, walk->texts.words, RUNTIME_WINDOW_SIZE, size,
				 v8->characters + v8->counted))
		return 1;
	v8->line += v8_count_newlines(walk, size);
	/*
	 * In node 26, one thread of the collector may point the script at a copy of its source that
	 * another is still writing. The rest of that copy holds what was there before.
	 */
	v8->has_zeros &= !v8->is_external && v8->counted + v8->uncounted < V8_MAX_COPIED;
	if (v8->has_zeros)
		return 1;
	v8->counted += size;
	v8->uncounted -= size;
	if (!(v8->counted % V8_COUNT_BLOCK))
		runtime_keep_site(&(struct runtime_site){ .position = v8->line },
				  hash_add(v8->script_key, v8->counted), 0);
	return 0;
}

/* In the script of the function that was read last. Returns 0 if the line can't be had now. */
RUNTIME_INLINE __u32 v8_find_line(struct runtime_walk *walk, __s32 offset)
{
	struct runtime_loop loop = { walk };
	struct v8_walk *v8 = &walk->v8;
	__s32 first;

	v8->is_external = v8->has_zeros = false;
	if (v8_load(walk, v8->script, V8_SCRIPT_ID + 8) != walk->table.v8.types.script)
		return 0;
	first = v8_integer(walk, V8_SCRIPT_LINES_BEFORE) + 1U;
	if (offset <= 0)
		return first > 0 ? first : 1;
	if (!v8_open_string(walk, v8_field(walk, V8_SCRIPT_SOURCE)))
		return 0;
	/* V8 has joined the pieces of a source before it parsed that. */
	RUNTIME_LOOP(V8_PENDING_STRINGS, v8_find_source, &loop);
	v8->is_partial |= v8->fuel < 0 || !v8->width;
	if (!v8->width || (__u32)offset > v8->length || v8->fuel < 0)
		return 0;
	v8->line = 0;
	v8->counted = offset * v8->width / V8_COUNT_BLOCK * V8_COUNT_BLOCK;
	RUNTIME_LOOP(V8_MAX_BLOCKS, v8_recall_count, &loop);
	if (v8->fuel < 0) {
		v8->is_partial = true;
		return 0;
	}
	v8->uncounted = offset * v8->width - v8->counted;
	RUNTIME_LOOP(V8_MAX_BLOCKS, v8_count_window, &loop);
	v8->is_partial |= v8->uncounted != 0;
	first += v8->line;
	return v8->uncounted ? 0 : first > 0 ? first : 1;
}
