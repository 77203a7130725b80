/* What a walk must know about HotSpot: the layout of its structs, and the edges of its methods. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

/* In the offset of a blob's field: the field is an address, not a distance from some other. */
#define HOTSPOT_POINTER 0x8000

/* From this version on, each byte of a compressed number is one too high. */
#define HOTSPOT_FIRST_BIASED 20

/* Offsets and sizes. Those of one struct share a line, and are 0 where a version lacks them. */
struct hotspot_offsets {
	__u16 array_length, array_data; /* GrowableArray */
	__u16 heap_start, heap_end, heap_map, heap_shift, heap_size; /* CodeHeap */
	__u16 queue_start, queue_limit; /* StubQueue */
	__u16 block_used, block_size; /* HeapBlock */
	__u16 header_size, blob_size, blob_name, frame_size, code; /* CodeBlob */
	__u16 method, compile_id, stubs, deoptimize, deoptimize_handle, original_pc; /* nmethod */
	__u16 fixed_data, descs, descs_end, scopes, mutable_data, metadata, nmethod_size;
	__u16 constant, entry; /* Method */
	__u16 pool, name, signature, flags, bytecode_size, words, constant_size; /* ConstMethod */
	__u16 holder, pool_source, pool_size; /* ConstantPool */
	__u16 class_name, class_source; /* InstanceKlass */
	__u16 symbol_length, symbol_body; /* Symbol */
	__u16 list_length, list_data; /* ThreadsList */
	__u16 next_thread, stack_base, stack_size, anchor, monitor; /* JavaThread */
	__u16 anchor_sp, anchor_pc, anchor_fp; /* JavaFrameAnchor */
	__u16 wrapper_anchor; /* JavaCallWrapper */
};

struct hotspot_layout {
	__s32 heaps, interpreter, call_stub, threads; /* static fields, less gHotSpotVMStructs */
	struct hotspot_offsets at;
	__u16 major;
};

/*
 * For a JVM whose memory is not read, and that keeps frame pointers: the places in its compiled
 * methods on x86-64 where the frame pointer is the caller's.
 */
static inline __attribute__((always_inline)) __u32 hotspot_edge_frame_size(__u64 code, bool exact)
{
	bool bangs_stack = (__u32)code == 0x00248489 && (code >> 55 & 1); /* before the push */
	bool polls_safepoint = (code & 0xffffff) == 0xa73b49; /* after the pop */

	return exact && (bangs_stack || polls_safepoint) ? 8 : 0;
}
