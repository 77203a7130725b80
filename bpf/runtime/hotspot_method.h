/* Reads what a Java method is called, from its Method. */
#pragma once

#include "bpf/runtime/walk.h"

#define HOTSPOT_HAS_LINES 1

/* What is read around an object: most of a Symbol, and the ConstMethod just before a Method. */
#define HOTSPOT_AFTER_SYMBOL 56
#define HOTSPOT_BEFORE_METHOD 128
#define HOTSPOT_AFTER_SLOT 56

/* What reading a method costs a walk, in steps. */
#define HOTSPOT_METHOD_FUEL 8

#define HOTSPOT_STUB_NAME_SIZE 64

RUNTIME_GLOBAL int hotspot_read_symbol(struct runtime_walk *walk, struct runtime_text *text,
				       __u64 symbol, __u64 limit)
{
	const struct hotspot_offsets *at;
	__u64 length, start;

	if (!walk || !text)
		return 0;
	at = &walk->table.java.at;
	*text = (struct runtime_text){ .hash = RUNTIME_UNREADABLE };
	if (symbol % 8 || !runtime_load(walk, &walk->texts, symbol, 8, 0, HOTSPOT_AFTER_SYMBOL))
		return 0;
	length = (__u16)runtime_field(&walk->texts, at->symbol_length);
	text->hash = RUNTIME_LONG_NAME;
	if (length > limit)
		return 0;
	text->shape.size = length;
	text->address = symbol + at->symbol_body;
	/* The first word has a count that changes, and may end in the first two letters. */
	start = runtime_field(&walk->texts, 0) >> 48 | length << 16;
	length += at->symbol_body;
	text->hash = runtime_hash_bytes(walk, symbol + 8, length > 8 ? length - 8 : 0);
	if (!runtime_is_fault(text->hash))
		text->hash = runtime_hash_add(text->hash, start);
	return 0;
}

/* The Symbol with that index in the constant pool that was read last. */
RUNTIME_INLINE __u64 hotspot_pool_symbol(struct runtime_walk *walk, __u16 index)
{
	__u64 slot = walk->java.pool + walk->table.java.at.pool_size + 8ULL * index;

	return runtime_load(walk, &walk->objects, slot, 8, 0, HOTSPOT_AFTER_SLOT) ?
		       runtime_field(&walk->objects, 0) :
		       0;
}

RUNTIME_INLINE void hotspot_read_class(struct runtime_walk *walk, __u64 pool)
{
	const struct hotspot_offsets *at = &walk->table.java.at;
	__u64 class, source;

	walk->java.pool = pool;
	class = runtime_read_word(walk, pool + at->holder);
	hotspot_read_symbol(walk, &walk->file, runtime_read_word(walk, class + at->class_name),
			    MAX_FUNCTION_TEXT);
	if (!RUNTIME_LINES(walk))
		return;
	source = runtime_read_word(walk, at->pool_source ? pool + at->pool_source :
							   class + at->class_source);
	hotspot_read_symbol(walk, &walk->source, hotspot_pool_symbol(walk, source),
			    MAX_FUNCTION_TEXT);
	if (runtime_is_fault(walk->source.hash))
		walk->source.shape.size = 0;
}

/* The table follows the bytecode of the ConstMethod that was loaded, and other tables follow it. */
RUNTIME_INLINE void hotspot_read_lines(struct runtime_walk *walk)
{
	const struct hotspot_offsets *at = &walk->table.java.at;
	struct runtime_text *table = &walk->line_table;
	__u64 end = walk->objects.object + 8ULL * (__u32)runtime_field(&walk->objects, at->words);
	__u64 size;

	*table = (struct runtime_text){ .address = walk->java.bytecode + walk->java.bytecode_size };
	if (!(runtime_field(&walk->objects, at->flags) & HOTSPOT_HAS_LINES) || end < table->address)
		return;
	size = runtime_least(end - table->address, MAX_FUNCTION_LINES);
	table->hash = runtime_hash_bytes(
		walk, table->address & ~7ULL,
		runtime_least(end - (table->address & ~7ULL), RUNTIME_WINDOW_SIZE));
	table->shape.size = runtime_is_fault(table->hash) ? 0 : size;
	/* Of a long one, only the start is hashed. */
	if (size > RUNTIME_WINDOW_SIZE - 8)
		table->hash = hash_add(table->hash, end);
}

/*
 * Makes walk->function that of a Method. When a class is unloaded or redefined, another may take
 * all of its addresses. So only the texts tell methods apart.
 */
RUNTIME_GLOBAL int hotspot_read_method(struct runtime_walk *walk, __u64 method)
{
	const struct hotspot_offsets *at;
	struct hotspot_walk *java;
	__u64 name, signature, pool;

	if (!walk)
		return 0;
	at = &walk->table.java.at;
	java = &walk->java;
	walk->function.id = java->method_id;
	if (method == java->method)
		return 0;
	java->fuel -= HOTSPOT_METHOD_FUEL;
	java->method = method;
	java->bytecode_size = 0;
	walk->function.is_stub = false;
	walk->function.id = java->method_id = RUNTIME_UNREADABLE;
	if (!runtime_load(walk, &walk->objects, method + at->constant, 8, HOTSPOT_BEFORE_METHOD,
			  0) ||
	    !runtime_load(walk, &walk->objects, runtime_field(&walk->objects, 0), at->constant_size,
			  0, 0))
		return 0;
	pool = runtime_field(&walk->objects, at->pool);
	name = runtime_field(&walk->objects, at->name);
	signature = runtime_field(&walk->objects, at->signature);
	java->bytecode = walk->objects.object + at->constant_size;
	java->bytecode_size = (__u16)runtime_field(&walk->objects, at->bytecode_size);
	if (RUNTIME_LINES(walk))
		hotspot_read_lines(walk);
	if (pool != java->pool)
		hotspot_read_class(walk, pool);
	hotspot_read_symbol(walk, &walk->name, hotspot_pool_symbol(walk, name), MAX_FUNCTION_NAME);
	signature = hotspot_pool_symbol(walk, signature);
	if (signature != java->signature)
		hotspot_read_symbol(walk, &walk->signature, signature, MAX_FUNCTION_TEXT);
	java->signature = signature;
	runtime_announce_function(walk);
	java->method_id = walk->function.id;
	return 0;
}

RUNTIME_INLINE void hotspot_forget_method(struct runtime_walk *walk)
{
	walk->java.method = walk->java.pool = walk->java.signature = ~0ULL;
}

/* Makes walk->function a stub with the C string at `name`. The call stub has none. */
RUNTIME_GLOBAL int hotspot_read_stub(struct runtime_walk *walk, __u64 name)
{
	if (!walk)
		return 0;
	hotspot_forget_method(walk);
	runtime_clear_texts(walk);
	walk->function.is_stub = true;
	walk->java.stub_name = 0;
	if (name) {
		walk->java.fuel -= HOTSPOT_METHOD_FUEL;
		walk->texts.size = 0;
		walk->name = (struct runtime_text){ name,
						    runtime_hash_bytes(walk, name,
								       HOTSPOT_STUB_NAME_SIZE),
						    { HOTSPOT_STUB_NAME_SIZE, 0 } };
		walk->java.stub_name = walk->texts.size ? walk->texts.words[0] : 0;
		walk->texts.size = 0;
	}
	runtime_announce_function(walk);
	return 0;
}
