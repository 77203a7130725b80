/* The part of hotspot_choices.h that depends on the code which HotSpot makes for x86-64. */
#pragma once

#define HOTSPOT_REG_METHOD 3 /* rbx */
#define HOTSPOT_REG_RETURN 0 /* rax */
#define HOTSPOT_REG_ARGUMENT 5 /* rdi */
#define HOTSPOT_REG_THROWER 1 /* rdx */
#define HOTSPOT_REG_BYTECODE 13

#define HOTSPOT_RET 0xc3
#define HOTSPOT_RETURN_SIZE 8
#define HOTSPOT_CALLER_SP_SLACK 0
#define HOTSPOT_CODE_SIZE 256
#define HOTSPOT_CODE_STEP 1
#define HOTSPOT_MAX_LINKS 16
#define HOTSPOT_THREAD_KEYS 792
#define HOTSPOT_UNSEEN_PUSHES 4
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

/* test %eax,(REGISTER) */
RUNTIME_INLINE bool hotspot_is_poll(__u64 code)
{
	return (((__u8)code == 0x41 ? code >> 8 : code) & 0xb8ff) == 0x85;
}

/* How far these bytes jump if they are a jump, and else 0. */
RUNTIME_INLINE __s64 hotspot_jump_size(const __u8 *code)
{
	bool is_far_branch = code[0] == 0x0f && code[1] >> 4 == 8;
	__s32 size;

	if (code[0] == 0xeb || code[0] >> 4 == 7)
		return 2 + (__s8)code[1];
	if (code[0] != 0xe9 && !is_far_branch)
		return 0;
	__builtin_memcpy(&size, code + 1 + is_far_branch, sizeof(size));
	return 5LL + is_far_branch + size;
}

/* sub $SIZE,%rsp */
RUNTIME_INLINE bool hotspot_makes_room(__u64 code, __u64 size)
{
	return (__u32)code == (0xec8348 | size << 24) ||
	       (code << 8 >> 8) == (0xec8148 | size << 24);
}

/* Compiled frames are aligned, so only a return address puts the stack pointer off by a word. */
RUNTIME_INLINE enum hotspot_edge hotspot_find_edge(const struct runtime_walk *walk)
{
	__u64 code = walk->java.code[0], link = hotspot_frame_size(walk) - 16;

	if (walk->java.frame.sp % 16 || !hotspot_frame_size(walk))
		return HOTSPOT_NO_FRAME;
	if ((code & 0xffffff) == 0xec8b48) /* mov %rsp,%rbp */
		code = code >> 24 | walk->java.code[1] << 40;
	if ((__u8)code == 0x5d || hotspot_makes_room(code, link)) /* pop %rbp */
		return HOTSPOT_LINK_ONLY;
	/* mov %rbp,LINK(%rsp) */
	if ((code & 0xffffffffff) == (0x246c8948 | link << 32) ||
	    code == (0x24ac8948 | link << 32) || (!link && (__u32)code == 0x242c8948))
		return HOTSPOT_ROOM_ONLY;
	return HOTSPOT_WHOLE_FRAME;
}

/*
 * How many bytes a method has pushed below its frame, by the code that takes them off again: some
 * pops, or an addition to rsp that is not the epilogue's.
 */
RUNTIME_INLINE __u32 hotspot_find_pushes(const struct runtime_walk *walk)
{
	const __u8 *bytes = (const __u8 *)walk->java.code;
	__u64 code = walk->java.code[0];
	__u32 pops = 0;

	if ((__u8)code == 0xe8) /* call */
		code = code >> 40 | walk->java.code[1] << 24;
	for (; pops < 3; pops++, code >>= 8) {
		code >>= (__u8)code == 0x41 ? 8 : 0;
		if ((code & 0xf8) != 0x58)
			break;
	}
	for (__u32 i = 0; !pops && i < HOTSPOT_CODE_SIZE - 8; i++) {
		__u32 start = bytes[i] | (bytes[i + 1] | 2) << 8 | bytes[i + 2] << 16;

		if (start == 0xec8348) /* sub $N,%rsp */
			break;
		if (start != 0xc48348)
			continue;
		if (bytes[i + 1] & 2)
			return bytes[i + 4] == 0x5d ? 0 : bytes[i + 3];
		return bytes[i + 7] == 0x5d ? 0 : bytes[i + 3] | bytes[i + 4] << 8;
	}
	return 8 * pops;
}

RUNTIME_INLINE void hotspot_offer_unsaved(struct runtime_walk *walk, __u64 size)
{
	hotspot_offer_above(walk, size, HOTSPOT_CALLS_METHOD)->fp = walk->java.frame.fp;
}

/* Offers a caller whose return address is so many words up the stack, over saved registers. */
RUNTIME_INLINE struct hotspot_choice *hotspot_offer_word(struct runtime_walk *walk, __u64 words)
{
	__u64 slot = walk->java.frame.sp + 8 * words;

	return hotspot_offer(walk, hotspot_slot(walk, slot), slot + 8, walk->java.frame.fp,
			     HOTSPOT_CALLS_STUB);
}

/* A method that throws has taken its frame down, and has jumped to a stub of this size. */
RUNTIME_INLINE void hotspot_offer_catcher(struct runtime_walk *walk, __u64 size)
{
	const struct hotspot_choice *frame = &walk->java.frame;
	__u64 code = walk->java.code[0];

	if ((__u8)code == 0x52 && hotspot_makes_room(code >> 8, size - 8)) /* push %rdx */
		hotspot_offer(walk, walk->java.regs[HOTSPOT_REG_THROWER], frame->sp, frame->fp,
			      HOTSPOT_CALLS_METHOD);
	else if (hotspot_makes_room(code, size - 8))
		hotspot_offer_word(walk, 0)->callee = HOTSPOT_CALLS_METHOD;
	else if (hotspot_slot(walk, frame->sp + frame->sp % 16 + size - 16) == frame->fp)
		hotspot_offer_above(walk, frame->sp % 16 + size, HOTSPOT_CALLS_METHOD);
}

/* SafeFetch, by which the VM reads what may not be there: a load; mov %rsi,%rax; ret. */
RUNTIME_INLINE bool hotspot_is_fetch(__u64 code)
{
	code >>= (code & 0xffffff) == 0x378b48 ? 24 : (__u16)code == 0x378b ? 16 : 0;
	return (__u32)code == 0xc3c68b48;
}

/*
 * Some stubs keep a frame pointer, some tell their frame's size, and the others push a few words.
 * The best callers are those that call this very stub.
 */
RUNTIME_INLINE void hotspot_offer_for_stub(struct runtime_walk *walk)
{
	const struct hotspot_choice *frame = &walk->java.frame;
	__u64 size = hotspot_frame_size(walk), stub = walk->java.blob.object;
	bool is_interrupted = frame->callee == HOTSPOT_CALLS_NOTHING;
	__u64 code = is_interrupted ? walk->java.code[0] : 0;
	__u64 link = (code & 0xffffff) == 0xec8b48 ? frame->sp : frame->fp; /* mov %rsp,%rbp */
	bool is_at_edge = (__u8)code == 0x55 || (__u8)code == HOTSPOT_RET; /* push %rbp */
	struct hotspot_choice *choice;

	if (!is_interrupted)
		hotspot_offer_word(walk, !(frame->sp % 16));
	else if (size)
		hotspot_offer_catcher(walk, size);
	choice = hotspot_offer_word(walk, 1);
	choice->target = stub;
	choice->further = HOTSPOT_STUB_PUSHES;
	if (size && is_interrupted)
		hotspot_offer_above(walk, size, HOTSPOT_CALLS_STUB)->target = stub;
	if (hotspot_is_on_stack(walk, link)) {
		/* The barrier at a method's entry pushes a word before it makes its frame. */
		choice = hotspot_offer_link(walk, link, link + 16, HOTSPOT_CALLS_STUB);
		choice->target = stub | HOTSPOT_OR_NATIVE;
		if (choice->pc == ~0ULL) {
			choice->pc = hotspot_slot(walk, choice->sp);
			choice->sp += 8;
		}
	}
	if (is_interrupted)
		hotspot_offer_word(walk, 0)->target = stub | (is_at_edge ? HOTSPOT_OR_NATIVE : 0);
	else if (size)
		hotspot_offer_above(walk, size, HOTSPOT_CALLS_STUB);
}

/*
 * Whether the interpreter, near the entry of a method, has yet to fill in that method's frame. The
 * bytecode may lie right above the stack, and then passes for the caller's stack pointer.
 */
RUNTIME_INLINE bool hotspot_lacks_frame(struct runtime_walk *walk)
{
	const struct hotspot_offsets *at = &walk->table.java.at;
	__u64 sp = hotspot_caller_sp(walk), method = walk->java.regs[HOTSPOT_REG_METHOD];

	return walk->java.frame.fp - walk->java.frame.sp < HOTSPOT_METHOD_SLOT ||
	       (hotspot_is_on_stack(walk, sp) &&
		sp != runtime_read_word(walk, method + at->constant) + at->constant_size);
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
