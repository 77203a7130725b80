/* The part of hotspot_choices.h that depends on the code which HotSpot makes for arm64. */
#pragma once

#define HOTSPOT_REG_METHOD 12
#define HOTSPOT_REG_RETURN UNWIND_REG_LR
#define HOTSPOT_REG_ARGUMENT 0
#define HOTSPOT_REG_BYTECODE 22
#define HOTSPOT_REG_EXPRESSIONS 20

#define HOTSPOT_RET 0xd65f03c0
#define HOTSPOT_RETURN_SIZE 0
/* An interpreted method begins in the room that its caller keeps for expressions. */
#define HOTSPOT_CALLER_SP_SLACK (HOTSPOT_REACH / 2)
#define HOTSPOT_CODE_SIZE 256
#define HOTSPOT_CODE_STEP 4
#define HOTSPOT_LOOKAHEAD 16
#define HOTSPOT_MAX_LINKS 0 /* a frame pointer does not tell its caller's stack pointer */
#define HOTSPOT_THREAD_KEYS (-1576)
#define HOTSPOT_UNSEEN_PUSHES 32
#define HOTSPOT_WRAPPER_SLOT 64
#define HOTSPOT_BYTECODE_SLOT(major) ((major) == 8 ? 56 : 72)

RUNTIME_INLINE __u64 hotspot_caller_sp(const struct runtime_walk *walk)
{
	return walk->table.java.major < 20 ? walk->java.regs[13] : walk->java.regs[19];
}

RUNTIME_INLINE __u64 hotspot_return_address(struct runtime_walk *walk)
{
	return walk->java.regs[UNWIND_REG_LR];
}

/* ldr x8, [x28, #N]; mov sp, x8: a virtual thread's outermost frame returns to this. */
RUNTIME_INLINE bool hotspot_is_return_barrier(__u64 code)
{
	return (code & 0xffffffffffc003ff) == 0x9100011ff9400388;
}

/* Where the call before a return address leads, or 0 if the instruction does not say. */
RUNTIME_INLINE __u64 hotspot_call_target(struct runtime_walk *walk, __u64 pc)
{
	__u32 code = runtime_read_word(walk, pc - 8) >> 32;

	return code >> 26 == 0x25 ? pc - 4 + ((__s32)(code << 6) >> 4) : 0;
}

/* ldr wzr, [xN] */
RUNTIME_INLINE bool hotspot_is_poll(__u64 code)
{
	return (code & 0xfffffc1f) == 0xb940001f;
}

/* How far this instruction jumps if it is a jump, and else 0. */
RUNTIME_INLINE __s64 hotspot_jump_size(const __u8 *bytes)
{
	__u32 code;

	__builtin_memcpy(&code, bytes, sizeof(code));
	if (code >> 26 == 5) /* b */
		return (__s32)(code << 6) >> 4;
	if (code >> 24 == 0x54 || (code >> 25 & 0x3f) == 0x1a) /* b.cond, cbz and cbnz */
		return (__s32)(code >> 5 << 13) >> 11;
	return 0;
}

/* The next instruction that makes a frame, takes one down or returns tells what there is now. */
RUNTIME_INLINE enum hotspot_edge hotspot_find_edge(const struct runtime_walk *walk)
{
	__u64 size = hotspot_frame_size(walk);

	for (int i = 0; i < HOTSPOT_LOOKAHEAD; i++) {
		__u32 code = walk->java.code[i / 2] >> i % 2 * 32;

		/* stp x29, x30, [sp, #-16]!, and sub sp, sp, #SIZE */
		if (code == HOTSPOT_RET || code == 0xa9bf7bfd || code == (0xd10003ff | size << 10))
			return HOTSPOT_NO_FRAME;
		if ((code & 0xffc07fff) == 0xa9007bfd) /* stp x29, x30, [sp, #N] */
			return i ? HOTSPOT_WHOLE_FRAME : HOTSPOT_ROOM_ONLY;
		if (code == (0xd10003ff | (size - 16) << 10) || (!i && code == 0xa8c17bfd))
			return HOTSPOT_LINK_ONLY;
		/* ldp x29, x30, and add sp, sp, #N */
		if ((code & 0xfe407fff) == 0xa8407bfd || (code & 0xff8003ff) == 0x910003ff)
			break;
	}
	return size ? HOTSPOT_WHOLE_FRAME : HOTSPOT_NO_FRAME;
}

/* How many bytes a method has pushed below its frame, by the pairs that it is about to pop. */
RUNTIME_INLINE __u32 hotspot_find_pushes(struct runtime_walk *walk)
{
	volatile __u32 *size = &walk->java.pushed; /* or the verifier would try every sum */

	for (int i = 0; i < HOTSPOT_LOOKAHEAD; i++) {
		__u32 code = walk->java.code[i / 2] >> i % 2 * 32;

		/* A branch, a push, or the epilogue's ldp x29, x30. */
		if ((code & 0x7c000000) == 0x14000000 || (code & 0xffc003e0) == 0xa98003e0 ||
		    (code & 0xfe407fff) == 0xa8407bfd)
			break;
		if ((code & 0xffc003e0) == 0xa8c003e0) /* ldp xA, xB, [sp], #N */
			*size += (code >> 15 & 0x3f) * 8;
	}
	return *size;
}

RUNTIME_INLINE void hotspot_offer_unsaved(struct runtime_walk *walk, __u64 size)
{
	hotspot_offer(walk, hotspot_return_address(walk), walk->java.frame.sp + size,
		      walk->java.frame.fp, HOTSPOT_CALLS_METHOD);
}

/* SafeFetch, by which the VM reads what may not be there: a load; mov x0, x1. */
RUNTIME_INLINE bool hotspot_is_fetch(__u64 code)
{
	return (code & ~(1ULL << 30)) == 0xaa0103e0b9400001;
}

/* A stub that has made no call still has its return address in the link register. */
RUNTIME_INLINE void hotspot_offer_for_stub(struct runtime_walk *walk)
{
	const struct hotspot_choice *frame = &walk->java.frame;
	__u64 size = hotspot_frame_size(walk), link = hotspot_return_address(walk);
	bool has_link = frame->callee == HOTSPOT_CALLS_NOTHING &&
			link - walk->java.blob.object >=
				(__u32)hotspot_field(walk, walk->table.java.at.blob_size) &&
			hotspot_holds(walk, link);

	if (hotspot_is_on_stack(walk, frame->fp) && !has_link)
		hotspot_offer_link(walk, frame->fp, frame->fp + 16, HOTSPOT_CALLS_STUB);
	if (has_link)
		hotspot_offer(walk, link, frame->sp, frame->fp, HOTSPOT_CALLS_STUB);
	if (size && (!has_link || hotspot_slot(walk, frame->sp + size - 8) == link))
		hotspot_offer_above(walk, size, HOTSPOT_CALLS_STUB);
	if (has_link && hotspot_is_on_stack(walk, frame->fp) &&
	    hotspot_slot(walk, frame->fp + 8) == link)
		hotspot_offer_link(walk, frame->fp, frame->fp + 16, HOTSPOT_CALLS_STUB);
}

/* Whether the interpreter, near the entry of a method, has yet to fill in that method's frame. */
RUNTIME_INLINE bool hotspot_lacks_frame(struct runtime_walk *walk)
{
	return hotspot_slot(walk, walk->java.frame.fp - HOTSPOT_METHOD_SLOT) !=
	       walk->java.regs[HOTSPOT_REG_METHOD];
}

/* The frame pointer is set last, so such a frame has nothing to offer. */
RUNTIME_INLINE void hotspot_offer_for_new_frame(struct runtime_walk *walk __attribute__((unused)))
{
}

/* An interpreted method ends in: ldp x29, x30; and sp, x20, #-16; ret. */
RUNTIME_INLINE void hotspot_offer_for_old_frame(struct runtime_walk *walk)
{
	const struct hotspot_walk *java = &walk->java;

	if ((__u32)java->code[0] == HOTSPOT_RET || java->code[0] >> 32 == HOTSPOT_RET)
		hotspot_offer(walk, hotspot_return_address(walk),
			      java->regs[HOTSPOT_REG_EXPRESSIONS] & ~15ULL, java->frame.fp,
			      HOTSPOT_CALLS_METHOD);
}
