/* What a walk of HotSpot's frames keeps between its steps. */
#pragma once

#include "bpf/runtime/site.h"

#define HOTSPOT_HEAPS 3
#define HOTSPOT_CHOICES 16
#define HOTSPOT_CHAIN 32

/* Where a JVM keeps its code. That is settled once it runs its first method. */
struct hotspot_vm {
	__u64 seed; /* of the process for which this is known to be settled */
	struct hotspot_heap {
		__u64 start, size, map;
	} heaps[HOTSPOT_HEAPS];
	__u64 shift, start, size; /* of a heap's segments; and all heaps together */
	__u64 interpreter, interpreter_size, call_stub;
};

/* What lies between a frame and the leaf. */
enum hotspot_callee {
	HOTSPOT_CALLS_NOTHING, /* it was interrupted */
	HOTSPOT_CALLS_METHOD,
	HOTSPOT_CALLS_STUB, /* or native code */
	HOTSPOT_IS_NATIVE, /* not of the run: native code has called the stub before it */
};

/* What may be the next frame. */
struct hotspot_choice {
	__u64 pc, sp, fp;
	__u64 target; /* if not 0: the method or the stub's blob that its call must lead to */
	__u64 hash; /* of the frames before it */
	__u16 depth;
	__u8 callee; /* an enum hotspot_callee */
	__u8 further; /* how many more words up the stack its return address may lie */
};

/* A scope and those that it is inlined into, innermost first. Only the outer ones may be kept. */
struct hotspot_chain {
	struct hotspot_link {
		__u32 scope;
		__u16 method, position;
	} links[HOTSPOT_CHAIN];
	__u32 depth, has_values;
};

struct hotspot_walk {
	struct hotspot_vm vm;
	__s64 fuel;
	__u64 next_anchor; /* of the frames beyond the native ones that come next */
	__u64 native_sp; /* where those begin */
	__u32 run_start; /* the depth of the run's first frame */
	bool has_run; /* one that ends in a call stub */
	bool follows_anchors, is_unpacking;

	/* The frame that is being looked at, and the other choices. The last is the best. */
	struct hotspot_choice frame, choices[HOTSPOT_CHOICES];
	__u32 choice_count, sure_frames;
	__u64 regs[UNWIND_REG_COUNT]; /* if it was interrupted */
	__u64 code[32]; /* at its pc, if it was interrupted or has no PcDesc */
	__u64 stamp, stub_name;
	__u32 edge; /* an enum hotspot_edge */
	__u32 pushed; /* how many bytes lie below its frame */
	bool is_inlined, may_be_in_transit;
	struct runtime_site site; /* its block counts from the start of all heaps */
	struct runtime_window blob;

	__u64 method, method_id, pool, signature; /* that were read last */
	__u64 bytecode, bytecode_size;
	__u64 low, high, wanted, found, before; /* of a search */
	struct hotspot_chain chains[2];
	__u8 scope[32];
};
