/* HotSpot's code cache: which blob holds an address, and which methods run there. */
#pragma once

#include "bpf/runtime/hotspot_method.h"
#include "bpf/runtime/site_memo.h"

#define HOTSPOT_FREE_SEGMENT 0xff
#define HOTSPOT_MAX_HOPS 256
#define HOTSPOT_BEFORE_SEGMENT 64

/* A PcDesc starts with two ints: its offset in the code, and that of its scope. */
#define HOTSPOT_DESC_SIZE 16ULL
#define HOTSPOT_AROUND_DESC 128

RUNTIME_INLINE void hotspot_read_heap(struct runtime_walk *walk, struct hotspot_heap *heap,
				      __u64 object)
{
	const struct hotspot_offsets *at = &walk->table.java.at;
	struct hotspot_vm *vm = &walk->java.vm;
	__u64 end = vm->start + vm->size;

	*heap = (struct hotspot_heap){ 0 };
	if (!object || !runtime_load(walk, &walk->objects, object, at->heap_size, 0, 0))
		return;
	heap->start = runtime_field(&walk->objects, at->heap_start);
	heap->size = runtime_field(&walk->objects, at->heap_end) - heap->start;
	heap->map = runtime_field(&walk->objects, at->heap_map);
	vm->shift = runtime_field(&walk->objects, at->heap_shift) % 32;
	vm->start = runtime_least(vm->start - 1, heap->start - 1) + 1;
	vm->size = (end > heap->start + heap->size ? end : heap->start + heap->size) - vm->start;
}

/* In a JVM that is only starting, some of this is still 0. */
RUNTIME_GLOBAL int hotspot_read_vm(struct runtime_walk *walk)
{
	const struct hotspot_layout *layout;
	__u64 heaps, queue, count = 1;
	struct hotspot_vm *vm;

	if (!walk)
		return 0;
	layout = &walk->table.java;
	vm = &walk->java.vm;
	vm->seed = vm->start = vm->size = 0;
	heaps = walk->root + layout->heaps;
	if (layout->major > 8) {
		heaps = runtime_read_word(walk, heaps);
		count = (__u32)runtime_read_word(walk, heaps + layout->at.array_length);
		heaps = runtime_read_word(walk, heaps + layout->at.array_data);
	}
	for (__u64 i = 0; i < HOTSPOT_HEAPS; i++)
		hotspot_read_heap(walk, &vm->heaps[i],
				  i < count ? runtime_read_word(walk, heaps + 8 * i) : 0);
	queue = runtime_read_word(walk, walk->root + layout->interpreter);
	vm->interpreter = runtime_read_word(walk, queue + layout->at.queue_start);
	vm->interpreter_size = (__u32)runtime_read_word(walk, queue + layout->at.queue_limit);
	vm->call_stub = runtime_read_word(walk, walk->root + layout->call_stub);
	if (vm->size >> 32 || vm->call_stub - vm->start >= vm->size)
		vm->size = 0;
	return 0;
}

RUNTIME_INLINE bool hotspot_holds(const struct runtime_walk *walk, __u64 pc)
{
	return pc - walk->java.vm.start < walk->java.vm.size;
}

/* These are about the blob that was loaded last. */

RUNTIME_INLINE __u64 hotspot_field(const struct runtime_walk *walk, __u16 offset)
{
	return runtime_field(&walk->java.blob, offset & ~HOTSPOT_POINTER);
}

/* `base` is the field that a distance counts from, or 0 for the blob itself. */
RUNTIME_INLINE __u64 hotspot_address(const struct runtime_walk *walk, __u16 offset, __u16 base)
{
	__u64 value = hotspot_field(walk, offset);

	if (offset & HOTSPOT_POINTER)
		return value;
	return (base ? hotspot_field(walk, base) : walk->java.blob.object) + (__s32)value;
}

RUNTIME_INLINE bool hotspot_is_method(const struct runtime_walk *walk)
{
	const struct hotspot_offsets *at = &walk->table.java.at;

	return (__u16)hotspot_field(walk, at->header_size) == at->nmethod_size;
}

/* The wrapper of a native method has none, nor has the link from a method handle to its target. */
RUNTIME_INLINE bool hotspot_has_scopes(const struct runtime_walk *walk)
{
	const struct hotspot_offsets *at = &walk->table.java.at;

	return (__u32)hotspot_field(walk, at->descs) != (__u32)hotspot_field(walk, at->descs_end);
}

RUNTIME_INLINE __u64 hotspot_frame_size(const struct runtime_walk *walk)
{
	__s32 words = (__s32)hotspot_field(walk, walk->table.java.at.frame_size);

	return words > 0 ? 8ULL * words : 0;
}

/*
 * Loads the blob in a block of a heap, if that is in use and holds `pc`. No two compilations of a
 * JVM have the same id, so no blob that takes this one's place has its stamp.
 */
RUNTIME_INLINE bool hotspot_load_blob(struct runtime_walk *walk, __u64 block, __u64 pc)
{
	const struct hotspot_offsets *at = &walk->table.java.at;
	struct hotspot_walk *java = &walk->java;

	if (!runtime_load(walk, &java->blob, block, at->block_size + at->nmethod_size, 0, 0) ||
	    (__u8)hotspot_field(walk, at->block_used) != 1)
		return false;
	java->stamp = hash_add(walk->seed + runtime_epoch(), hotspot_field(walk, 0));
	java->blob.object += at->block_size;
	java->stamp = hash_add(java->stamp, (__u32)hotspot_field(walk, at->compile_id));
	return pc - java->blob.object < (__u32)hotspot_field(walk, at->blob_size);
}

/* A heap's map has a byte for each segment, which tells how far back its block may start. */
static long hotspot_hop(__u32 index __attribute__((unused)), struct runtime_loop *loop)
{
	struct runtime_walk *walk = loop->walk;
	struct hotspot_walk *java = &walk->java;
	__u8 hop;

	java->fuel--;
	if (!runtime_load(walk, &walk->objects, java->wanted, 1, HOTSPOT_BEFORE_SEGMENT, 0))
		return 1;
	hop = runtime_field(&walk->objects, 0);
	java->wanted -= hop;
	java->found = !hop;
	return !hop || hop == HOTSPOT_FREE_SEGMENT;
}

/* Loads the blob that holds an address. Returns false if there is none. */
RUNTIME_GLOBAL int hotspot_find_blob(struct runtime_walk *walk, __u64 pc)
{
	struct runtime_loop loop = { walk };
	const struct hotspot_heap *heap;
	struct hotspot_walk *java;

	if (!walk)
		return false;
	java = &walk->java;
	heap = java->vm.heaps;
	for (int i = 1; i < HOTSPOT_HEAPS; i++)
		if (pc - java->vm.heaps[i].start < java->vm.heaps[i].size)
			heap = &java->vm.heaps[i];
	java->low = heap->start;
	java->high = heap->map;
	java->wanted = heap->map + ((pc - heap->start) >> java->vm.shift % 32);
	java->found = false;
	if (pc - heap->start < heap->size)
		RUNTIME_LOOP(HOTSPOT_MAX_HOPS, hotspot_hop, &loop);
	return java->found &&
	       hotspot_load_blob(
		       walk, java->low + ((java->wanted - java->high) << java->vm.shift % 32), pc);
}

static long hotspot_halve(__u32 index __attribute__((unused)), struct runtime_loop *loop)
{
	struct runtime_walk *walk = loop->walk;
	struct hotspot_walk *java = &walk->java;
	__u64 middle = java->low + ((java->high - java->low) / 2 & -HOTSPOT_DESC_SIZE), desc;

	java->fuel--;
	if (java->low >= java->high || !runtime_load(walk, &walk->objects, middle, 8,
						     HOTSPOT_AROUND_DESC, HOTSPOT_AROUND_DESC))
		return 1;
	desc = runtime_field(&walk->objects, 0);
	if ((__s32)desc < (__s64)java->wanted) {
		java->low = middle + HOTSPOT_DESC_SIZE;
		java->before = desc;
	} else {
		java->high = middle;
		java->found = desc;
	}
	return 0;
}

/* Leaves in `found` the loaded method's first PcDesc from an address on, and the one `before`. */
RUNTIME_GLOBAL int hotspot_find_desc(struct runtime_walk *walk, __u64 pc)
{
	struct runtime_loop loop = { walk };
	const struct hotspot_offsets *at;
	struct hotspot_walk *java;

	if (!walk)
		return 0;
	at = &walk->table.java.at;
	java = &walk->java;
	java->low = hotspot_address(walk, at->descs, at->fixed_data);
	java->high = hotspot_address(walk, at->descs_end, at->fixed_data);
	java->wanted = pc - hotspot_address(walk, at->code, 0);
	java->found = java->before = 0;
	RUNTIME_LOOP(32, hotspot_halve, &loop);
	if (java->low < java->high)
		java->found = 0;
	return 0;
}

RUNTIME_INLINE bool hotspot_load_scope(struct runtime_walk *walk, __u32 scope)
{
	const struct hotspot_offsets *at = &walk->table.java.at;

	walk->java.low = 0;
	return runtime_read(walk, walk->java.scope, sizeof(walk->java.scope),
			    hotspot_address(walk, at->scopes, at->fixed_data) + scope);
}

/* The next number of the scope that was read. A byte from 192 up has another after it. */
RUNTIME_GLOBAL int hotspot_next_number(struct runtime_walk *walk)
{
	__u32 number = 0;

	for (__u32 shift = 0; walk && shift < 30; shift += 6) {
		__u32 byte = walk->java.scope[walk->java.low++ % sizeof(walk->java.scope)];

		number += (byte - (walk->table.java.major >= HOTSPOT_FIRST_BIASED)) << shift;
		if (byte < 192)
			break;
	}
	return (int)number;
}

RUNTIME_INLINE void hotspot_keep_site(struct runtime_walk *walk, __u64 key)
{
	struct runtime_site *site = &walk->java.site;

	site->block = walk->java.blob.object - walk->table.java.at.block_size - walk->java.vm.start;
	if (!runtime_is_fault(site->function))
		runtime_keep_site(site, key, walk->java.stamp);
}

/*
 * Makes the site that of a scope in the loaded method. A scope starts with the one that it is
 * inlined into, its method's number and its position. Scope 0 is the compiled method itself.
 */
RUNTIME_GLOBAL int hotspot_read_scope(struct runtime_walk *walk, __u32 scope)
{
	const struct hotspot_offsets *at;
	struct hotspot_walk *java;
	__u64 key, method;

	if (!walk)
		return 0;
	at = &walk->table.java.at;
	java = &walk->java;
	key = hash_add(hash_add(walk->seed, java->blob.object), scope);
	if (runtime_recall_site(&java->site, key) &&
	    runtime_site_holds(&java->site, key, java->stamp))
		return 0;
	java->site = (struct runtime_site){ 0 };
	method = hotspot_field(walk, at->method);
	if (scope && hotspot_load_scope(walk, scope)) {
		java->site.outer = hotspot_next_number(walk);
		method = hotspot_address(walk, at->metadata, at->mutable_data) - 8 +
			 8ULL * (__u32)hotspot_next_number(walk);
		method = java->site.outer < scope ? runtime_read_word(walk, method) : 0;
		/* Positions count from the method's entry, which is at -1. */
		if (RUNTIME_LINES(walk))
			java->site.position = (hotspot_next_number(walk) ?: 1) - 1;
	} else if (scope) {
		method = 0;
	}
	if (!method)
		java->site.outer = 0;
	hotspot_read_method(walk, method);
	java->site.function = walk->function.id;
	hotspot_keep_site(walk, key);
	return 0;
}
