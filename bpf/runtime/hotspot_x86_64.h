/* The part of hotspot_choices.h that depends on the code which HotSpot makes for x86-64. */
#pragma once

#define HOTSPOT_REG_METHOD 3 /* rbx */
#define HOTSPOT_REG_RETURN 0 /* rax */
#define HOTSPOT_REG_BYTECODE 13

#define HOTSPOT_RETURN_SIZE 8
#define HOTSPOT_CALLER_SP_SLACK 0
#define HOTSPOT_CODE_SIZE 16
#define HOTSPOT_WRAPPER_SLOT 48
#define HOTSPOT_BYTECODE_SLOT(major) ((major) == 8 ? 56 : 64)

/* The interpreter has the caller's stack pointer here until it takes up the bytecode. */
RUNTIME_INLINE __u64 hotspot_caller_sp(const struct runtime_walk *walk)
{
	return walk->java.regs[HOTSPOT_REG_BYTECODE];
}

RUNTIME_INLINE __u64 hotspot_return_address(struct runtime_walk *walk)
{
	return hotspot_slot(walk, walk->java.frame.sp);
}

/* mov N(%r15),%rsp: a virtual thread's outermost frame returns to this, to get more frames. */
RUNTIME_INLINE bool hotspot_is_return_barrier(__u64 code)
{
	return (code & 0xffffff) == 0xa78b49;
}

/* Where the call before a return address leads, or 0 if the instruction does not say. */
RUNTIME_INLINE __u64 hotspot_call_target(struct runtime_walk *walk, __u64 pc)
{
	__u64 code = runtime_read_word(walk, pc - 8);

	if ((__u8)(code >> 24) == 0xe8)
		return pc + (__s32)(code >> 32);
	/* mov $TARGET,%r10; call *%r10 */
	return code >> 40 == 0xd2ff41 ? runtime_read_word(walk, pc - 11) : 0;
}

/* sub $SIZE,%rsp */
RUNTIME_INLINE bool hotspot_makes_room(__u64 code, __u64 size)
{
	return (__u32)code == (0xec8348 | size << 24) || (code << 8 >> 8) == (0xec8148 | size << 24);
}

/* Compiled frames are aligned, so only a return address puts the stack pointer off by a word. */
RUNTIME_INLINE enum hotspot_edge hotspot_find_edge(const struct runtime_walk *walk)
{
	__u64 code = walk->java.code[0], link = hotspot_frame_size(walk) - 16;

	if (walk->java.frame.sp % 16)
		return HOTSPOT_NO_FRAME;
	if ((code & 0xffffff) == 0xec8b48) /* mov %rsp,%rbp */
		code = code >> 24 | walk->java.code[1] << 40;
	if ((__u8)code == 0x5d || hotspot_makes_room(code, link)) /* pop %rbp */
		return HOTSPOT_LINK_ONLY;
	/* mov %rbp,LINK(%rsp) */
	if ((code & 0xffffffffff) == (0x246c8948 | link << 32) || code == (0x24ac8948 | link << 32) ||
	    (!link && (__u32)code == 0x242c8948))
		return HOTSPOT_ROOM_ONLY;
	return HOTSPOT_WHOLE_FRAME;
}

RUNTIME_INLINE void hotspot_offer_unsaved(struct runtime_walk *walk, __u64 size)
{
	hotspot_offer_above(walk, size, HOTSPOT_CALLS_METHOD)->fp = walk->java.frame.fp;
}

/*
 * Some stubs keep a frame pointer, some tell their frame's size, and the others push a few words.
 * A caller that is found by searching must be one that calls this stub.
 */
RUNTIME_INLINE void hotspot_offer_for_stub(struct runtime_walk *walk)
{
	const struct hotspot_choice *frame = &walk->java.frame;
	__u64 size = hotspot_frame_size(walk), top = hotspot_return_address(walk);
	struct hotspot_choice *choice =
		hotspot_offer(walk, top, frame->sp + 8, frame->fp, HOTSPOT_CALLS_STUB);

	choice->target = walk->java.blob.object;
	choice->further = HOTSPOT_STUB_PUSHES;
	if (size)
		hotspot_offer_above(walk, size, HOTSPOT_CALLS_STUB);
	if (frame->callee == HOTSPOT_CALLS_NOTHING && frame->sp % 16)
		hotspot_offer(walk, top, frame->sp + 8, frame->fp, HOTSPOT_CALLS_STUB);
	if (hotspot_is_on_stack(walk, frame->fp))
		hotspot_offer_link(walk, frame->fp, frame->fp + 16, HOTSPOT_CALLS_STUB)->target =
			walk->java.blob.object;
}

/* Whether the interpreter, near the entry of a method, has yet to fill in that method's frame. */
RUNTIME_INLINE bool hotspot_lacks_frame(struct runtime_walk *walk)
{
	return hotspot_is_on_stack(walk, hotspot_caller_sp(walk)) ||
	       walk->java.frame.fp - walk->java.frame.sp < HOTSPOT_METHOD_SLOT;
}

/* For such a frame: its start may be there already. */
RUNTIME_INLINE void hotspot_offer_for_new_frame(struct runtime_walk *walk)
{
	const struct hotspot_choice *frame = &walk->java.frame;

	if (frame->fp - frame->sp < HOTSPOT_METHOD_SLOT)
		hotspot_offer_link(walk, frame->fp,
				   frame->fp == frame->sp ?
					   hotspot_caller_sp(walk) :
					   hotspot_slot(walk, frame->fp - HOTSPOT_CALLER_SP_SLOT),
				   HOTSPOT_CALLS_METHOD);
}

/* An interpreted method ends in: leave; pop %r13; mov %rbx,%rsp; and a jump to r13. */
RUNTIME_INLINE void hotspot_offer_for_old_frame(struct runtime_walk *walk)
{
	const struct hotspot_walk *java = &walk->java;
	__u64 sp = java->regs[HOTSPOT_REG_METHOD];

	if (hotspot_is_on_stack(walk, sp))
		hotspot_offer(walk,
			      (__u16)java->code[0] == 0x5d41 ? hotspot_return_address(walk) :
							       java->regs[HOTSPOT_REG_BYTECODE],
			      sp, java->frame.fp, HOTSPOT_CALLS_METHOD);
}
