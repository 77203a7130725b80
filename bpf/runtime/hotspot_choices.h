/*
 * Where the caller of a frame may be. That is certain only for a method that is calling another.
 * For the leaf and for stubs, each likely place is offered, the best one last. The walk takes the
 * next if one leads to no method.
 */
#pragma once

#include "bpf/runtime/hotspot_code.h"

/* No frame is larger. */
#define HOTSPOT_REACH (1ULL << 20)

/* How many words a stub may have pushed. That of SHA-512 has the most. */
#define HOTSPOT_STUB_PUSHES 40

/* In bytes: less than any frame of a method that calls. */
#define HOTSPOT_FEW_ARGUMENTS 16

/* An interpreted frame, in bytes below its frame pointer. */
#define HOTSPOT_CALLER_SP_SLOT 8
#define HOTSPOT_METHOD_SLOT 24

/* The interpreter has made a method's frame within so many bytes of that method's entry. */
#define HOTSPOT_ENTRY_SIZE 1024

#define HOTSPOT_AFTER_SLOTS 504

/* In a choice's target: its call may also lead to native code, which has jumped to the stub. */
#define HOTSPOT_OR_NATIVE 1ULL

/* How much of its frame a method has that was interrupted at its start or at its end. */
enum hotspot_edge {
	HOTSPOT_WHOLE_FRAME,
	HOTSPOT_NO_FRAME,
	HOTSPOT_LINK_ONLY, /* the return address and the frame pointer */
	HOTSPOT_ROOM_ONLY, /* all of its size, but the frame pointer is not saved yet */
};

/* A word of the stack, or 0. */
RUNTIME_INLINE __u64 hotspot_slot(struct runtime_walk *walk, __u64 address)
{
	return runtime_load(walk, &walk->frames, address & ~7ULL, 8, 0, HOTSPOT_AFTER_SLOTS) ?
		       runtime_field(&walk->frames, 0) :
		       0;
}

RUNTIME_INLINE struct hotspot_choice *hotspot_offer(struct runtime_walk *walk, __u64 pc, __u64 sp,
						    __u64 fp, enum hotspot_callee callee)
{
	struct hotspot_walk *java = &walk->java;
	struct hotspot_choice *choice = &java->choices[java->choice_count % HOTSPOT_CHOICES];

	*choice =
		(struct hotspot_choice){ pc, sp, fp, 0, walk->hash, walk->record.depth, callee, 0 };
	java->choice_count += java->choice_count < HOTSPOT_CHOICES - 1;
	return choice;
}

/* Offers the caller whose frame pointer and return address are saved at `link`. */
RUNTIME_INLINE struct hotspot_choice *hotspot_offer_link(struct runtime_walk *walk, __u64 link,
							 __u64 sp, enum hotspot_callee callee)
{
	__u64 fp = hotspot_slot(walk, link);

	return hotspot_offer(walk, hotspot_slot(walk, link + 8), sp, fp, callee);
}

/* Offers the caller of a frame that has this size. */
RUNTIME_INLINE struct hotspot_choice *hotspot_offer_above(struct runtime_walk *walk, __u64 size,
							  enum hotspot_callee callee)
{
	__u64 sp = walk->java.frame.sp + size;

	return hotspot_offer_link(walk, sp - 16, sp, callee);
}

RUNTIME_INLINE bool hotspot_is_on_stack(const struct runtime_walk *walk, __u64 address)
{
	return address - walk->java.frame.sp < HOTSPOT_REACH;
}

#ifdef UNWIND_X86_64
#include "bpf/runtime/hotspot_x86_64.h"
#else
#include "bpf/runtime/hotspot_arm64.h"
#endif

/* A page of the code cache that nothing was written to can't be read. */
RUNTIME_INLINE void hotspot_read_code(struct runtime_walk *walk, __u64 pc)
{
	if (!runtime_read(walk, walk->java.code, HOTSPOT_CODE_SIZE, pc))
		runtime_read_within(walk, walk->java.code, HOTSPOT_CODE_SIZE,
				    -pc % SNAPSHOT_PAGE_SIZE, pc);
}

/* Offers the caller of code that has no frame of its own, with the stack pointer that it had. */
RUNTIME_INLINE void hotspot_offer_frameless(struct runtime_walk *walk, __u64 sp,
					    enum hotspot_callee callee)
{
	hotspot_offer(walk, hotspot_return_address(walk), sp, walk->java.frame.fp, callee);
}

/*
 * On the way from a caller into the interpreter or out of it, the caller's stack pointer is in a
 * register. For some instructions, so is the return address.
 */
RUNTIME_GLOBAL int hotspot_offer_in_transit(struct runtime_walk *walk)
{
	__u64 sp = walk ? hotspot_caller_sp(walk) : 0;

	if (!walk || sp - walk->java.frame.sp + HOTSPOT_CALLER_SP_SLACK >= HOTSPOT_REACH)
		return 0;
	hotspot_offer(walk, walk->java.regs[HOTSPOT_REG_RETURN], sp, walk->java.frame.fp,
		      HOTSPOT_CALLS_METHOD);
	hotspot_offer_frameless(walk, sp, HOTSPOT_CALLS_METHOD);
	return 0;
}

/*
 * For a stub that lies between a method and its callee. An adapter may have made room for the
 * arguments. Until it does, its register for the stack pointer may be that of an earlier call.
 */
RUNTIME_INLINE void hotspot_offer_for_link(struct runtime_walk *walk, bool is_adapter)
{
	__u64 sp = walk->java.frame.sp + HOTSPOT_RETURN_SIZE;
	bool has_moved =
		is_adapter && (sp % 16 || hotspot_caller_sp(walk) - sp <= HOTSPOT_FEW_ARGUMENTS);

	if (has_moved)
		hotspot_offer_frameless(walk, sp, HOTSPOT_CALLS_METHOD);
	if (is_adapter)
		hotspot_offer_in_transit(walk);
	if (!has_moved)
		hotspot_offer_frameless(walk, sp, HOTSPOT_CALLS_METHOD);
}

/* For the compiled method that was loaded, if it is not calling another method. */
RUNTIME_GLOBAL int hotspot_offer_for_method(struct runtime_walk *walk)
{
	struct hotspot_choice *choice;
	struct hotspot_walk *java;
	__u64 size, method;

	if (!walk)
		return 0;
	java = &walk->java;
	size = hotspot_frame_size(walk);
	method = hotspot_field(walk, walk->table.java.at.method);
	if (size && hotspot_has_scopes(walk)) {
		choice = hotspot_offer_above(walk, size, HOTSPOT_CALLS_METHOD);
		choice->target = method;
		choice->further = HOTSPOT_UNSEEN_PUSHES;
	}
	/* Frames are aligned, which tells of one more word. */
	if (size)
		hotspot_offer_above(walk,
				    size + java->pushed + (java->frame.sp + java->pushed) % 16,
				    HOTSPOT_CALLS_METHOD);
	if (java->edge == HOTSPOT_NO_FRAME)
		hotspot_offer_frameless(walk, java->frame.sp + HOTSPOT_RETURN_SIZE,
					HOTSPOT_CALLS_METHOD);
	else if (java->edge == HOTSPOT_LINK_ONLY)
		hotspot_offer_above(walk, 16, HOTSPOT_CALLS_METHOD);
	else if (java->edge == HOTSPOT_ROOM_ONLY)
		hotspot_offer_unsaved(walk, size);
	return 0;
}
