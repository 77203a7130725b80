/*
 * The walk of a thread's JavaScript frames. They lie on the native stack and keep frame pointers,
 * so the native walk steps through them, and this only tells which functions each one runs.
 */
#pragma once

#include "bpf/runtime/v8_code.h"

/* A built-in that makes no frame pushes at most so many words. */
#define V8_FRAMELESS_WORDS 64

/* How many words of the stack are searched, in all, where the frame pointers lead nowhere. */
#define V8_SEARCH_WORDS 4096
#define V8_MAX_FRAME_SIZE (1 << 20)
#define V8_WASM_REGION (4 << 20)
#define V8_MAX_MARK 128
#define V8_MAX_ARGUMENTS 65536

#ifdef UNWIND_X86_64
#define V8_REG_FUNCTION 5
#define V8_REG_BYTECODE 12
#define V8_REG_OFFSET 9
#define V8_LINK(state) 0
#else
#define V8_REG_FUNCTION 1
#define V8_REG_BYTECODE 20
#define V8_REG_OFFSET 19
#define V8_LINK(state) (state)->regs[UNWIND_REG_LR]
#endif

/* A word of the stack, or 0. */
RUNTIME_INLINE __u64 v8_slot(struct runtime_walk *walk, __u64 address)
{
	return runtime_load(walk, &walk->frames, address, 8, V8_OFFSET_SLOT,
			    RUNTIME_WINDOW_SIZE / 2) ?
		       runtime_field(&walk->frames, 0) :
		       0;
}

/* Reads the slots of the frame. Those that it has not yet pushed are 0. */
RUNTIME_GLOBAL int v8_read_slots(struct runtime_walk *walk)
{
	struct v8_walk *v8;

	if (!walk)
		return 0;
	v8 = &walk->v8;
	__builtin_memset(v8->slots, 0, sizeof(v8->slots));
	if (!v8->frame.follows_fp ||
	    !runtime_load(walk, &walk->frames, v8->frame.fp - V8_OFFSET_SLOT, V8_OFFSET_SLOT, 0,
			  RUNTIME_WINDOW_SIZE / 2))
		return 0;
	for (__u64 slot = 8; slot <= V8_OFFSET_SLOT; slot += 8)
		v8->slots[slot / 8 - 1] = runtime_field(&walk->frames, V8_OFFSET_SLOT - slot) &
					  -(__u64)(v8->frame.fp - v8->frame.sp >= slot);
	return 0;
}

#define V8_SLOT(walk, name) (walk)->v8.slots[V8_##name##_SLOT / 8 - 1]

/* Identifies the function of a JSFunction. Returns false if it is none, or a built-in. */
RUNTIME_GLOBAL int v8_identify_closure(struct runtime_walk *walk, __u64 closure)
{
	const struct v8_types *types;
	__u32 type;

	if (!walk)
		return false;
	types = &walk->table.v8.types;
	type = v8_load(walk, closure, walk->table.v8.shared + 8);
	if (type >= types->first_function && type <= types->last_function)
		return v8_identify(walk, v8_field(walk, walk->table.v8.shared));
	/* Only a function's frame has bytecode in that place. */
	walk->function.id = type == V8_NO_TYPE ? RUNTIME_UNREADABLE : RUNTIME_DAMAGED;
	walk->v8.shared = 0;
	return v8_is_object(closure) &&
	       v8_load(walk, V8_SLOT(walk, BYTECODE), V8_ARRAY_DATA) == types->bytecode;
}

RUNTIME_INLINE bool v8_identify_frame(struct runtime_walk *walk)
{
	return v8_is_object(V8_SLOT(walk, CONTEXT)) &&
	       V8_SLOT(walk, ARGUMENTS) < V8_MAX_ARGUMENTS &&
	       v8_identify_closure(walk, V8_SLOT(walk, FUNCTION));
}

/* Whether the code that was found last is that of the function that was identified last. */
RUNTIME_GLOBAL int v8_is_own_code(struct runtime_walk *walk)
{
	struct v8_walk *v8;

	if (!walk)
		return false;
	v8 = &walk->v8;
	if (v8->code.kind == walk->table.v8.baseline_kind)
		return runtime_read_word(walk, v8->shared - 1 + V8_SHARED_DATA) == v8->code.object;
	if (v8->code.kind < walk->table.v8.baseline_kind || !v8_load_origin(walk))
		return false;
	v8_unwrap_origin(walk);
	return v8->code.shared == v8->shared;
}

RUNTIME_INLINE void v8_take_stub(struct runtime_walk *walk, enum v8_stub stub)
{
	v8_announce_stub(walk, stub);
	if (!runtime_add_frame(walk, 0, 0))
		runtime_end(walk, RUNTIME_TOO_DEEP);
}

/* Adds the frames of the code that was found. Returns false if it is a copy of a built-in. */
RUNTIME_INLINE bool v8_take_code(struct runtime_walk *walk)
{
	const struct v8_layout *layout = &walk->table.v8;
	struct v8_walk *v8 = &walk->v8;

	if (v8->code.kind < layout->regexp_kind)
		return false;
	if (v8->code.kind < layout->baseline_kind) {
		v8_take_stub(walk, v8->code.kind == layout->regexp_kind ? V8_REGEXP : V8_WASM);
	} else if (v8->code.kind > layout->baseline_kind && v8_load_origin(walk)) {
		v8_take_optimized(walk);
	} else {
		/* Baseline code does not know its function. A register has it before the frame. */
		if (!(v8_identify_frame(walk) && (!v8->frame.exact || v8_is_own_code(walk))) &&
		    !(v8_identify_closure(walk, v8->function) && v8_is_own_code(walk)))
			walk->function.id = RUNTIME_UNREADABLE;
		v8_take_unoptimized(walk, v8->code.data, (__s32)(v8->place - v8->code.start), true);
	}
	return true;
}

RUNTIME_INLINE bool v8_follows_call(struct runtime_walk *walk, __u64 pc)
{
	__u64 code = (__u32)pc && pc >> 16 ? runtime_read_word(walk, pc - 8) : 0;

#ifdef UNWIND_X86_64
	/* Direct, by a register, by the table of built-ins (far and near), and by WebAssembly's. */
	return (__u8)(code >> 24) == 0xe8 || (code >> 48 & 0xf8ff) == 0xd0ff ||
	       (__u16)(code >> 16) == 0x95ff || (__u16)(code >> 40) == 0x55ff ||
	       (__u16)(code >> 40) == 0x14ff;
#else
	return code >> 58 == 0x25 || (code >> 32 & 0xfffffc1f) == 0xd63f0000;
#endif
}

/* Ends at the first return address, with its call as the place. */
static long v8_search_caller(__u32 index, struct runtime_loop *loop)
{
	struct runtime_walk *walk = loop->walk;
	struct v8_walk *v8 = &walk->v8;
	__u64 address = v8->frame.sp + 8ULL * index - 8;
	__u64 pc = index ? v8_slot(walk, address) : v8->link * v8->frame.exact;

	pc &= ~0ULL >> v8->signature_bits % 64;
	if (address + V8_ARGUMENTS_SLOT >= v8->frame.fp)
		return 1;
	if (!v8_follows_call(walk, pc))
		return 0;
	v8->place = pc - 1;
	return 1;
}

/* Where the interpreter is in the frame's bytecode. It saves that only before it calls. */
RUNTIME_INLINE __s32 v8_bytecode_offset(struct runtime_walk *walk)
{
	const struct v8_walk *v8 = &walk->v8;
	__u64 first = walk->table.v8.bytecodes - 1;

	if (RUNTIME_LINES(walk) && !walk->record.depth && v8->bytecode == V8_SLOT(walk, BYTECODE) &&
	    v8->bytecode_offset - first < v8_length(walk) &&
	    (v8->frame.fp == v8->leaf_fp || v8->frame.fp == runtime_read_word(walk, v8->leaf_fp)))
		return (__s32)(v8->bytecode_offset - first);
	return (__s32)((V8_SLOT(walk, OFFSET) >> 32) - first);
}

/*
 * For a function's frame whose pc is not in compiled code: the function is interpreted, or has
 * called something that made no frame. Returns whether it has found the code that made that call.
 */
RUNTIME_GLOBAL int v8_find_caller(struct runtime_walk *walk)
{
	struct runtime_loop loop = { walk };

	if (!walk)
		return false;
	walk->v8.place = 0;
	RUNTIME_LOOP(V8_FRAMELESS_WORDS, v8_search_caller, &loop);
	return walk->v8.place && v8_find_code(walk) && v8_is_own_code(walk);
}

/*
 * WebAssembly's code lies outside the heap, and its frames have a mark. Its jump tables and
 * prologues have none, and are known by lying near code that has had one. Returns whether the frame
 * is dealt with.
 */
RUNTIME_GLOBAL int v8_take_wasm(struct runtime_walk *walk)
{
	const struct native_frame *frame;
	bool is_marked;
	__u64 key, *kept;

	if (!walk)
		return false;
	frame = &walk->v8.frame;
	is_marked = V8_SLOT(walk, CONTEXT) / 2 - walk->table.v8.wasm_frame < 2;
	key = hash_add(walk->seed, frame->pc / V8_WASM_REGION);
	kept = is_marked || frame->exact ? runtime_memo(walk, key) : NULL;
	if (!kept || (!is_marked && *kept != key))
		return false;
	if (!walk->v8.is_beyond)
		*kept = key;
	v8_take_stub(walk, V8_WASM);
	runtime_anchor_frames(walk, is_marked ? frame->fp : frame->sp | ANCHOR_AT_SP);
	return is_marked;
}

/* Adds the functions of walk->v8.frame. */
RUNTIME_GLOBAL int v8_take_frame(struct runtime_walk *walk)
{
	const struct v8_layout *layout;
	struct native_frame *frame;
	bool has_code, has_bytecode;
	struct v8_walk *v8;
	__s32 offset;

	if (!walk || walk->fault == RUNTIME_TOO_DEEP)
		return 0;
	layout = &walk->table.v8;
	v8 = &walk->v8;
	frame = &v8->frame;
	v8_read_slots(walk);
	v8->place = frame->pc - !frame->exact;
	has_code = !frame->has_row && v8_find_code(walk) && v8_take_code(walk);
	if (has_code)
		runtime_anchor_frames(walk, frame->exact ? frame->sp | ANCHOR_AT_SP : frame->fp);
	if (has_code ? !frame->exact : !frame->has_row && v8_take_wasm(walk))
		return 0;
	/* In its first and last instructions, code still has the frame pointer of its caller. */
	if (!v8_identify_frame(walk) || (has_code && v8_is_own_code(walk)))
		return 0;
	has_bytecode =
		(frame->pc == v8->interpreter && !RUNTIME_LINES(walk)) ||
		v8_load(walk, V8_SLOT(walk, BYTECODE), V8_ARRAY_DATA) == layout->types.bytecode;
	offset = has_bytecode && !(__u32)V8_SLOT(walk, OFFSET) ? v8_bytecode_offset(walk) :
								 V8_NO_OFFSET;
	if ((frame->exact || offset == V8_NO_OFFSET) && v8_find_caller(walk)) {
		frame->exact = false;
		v8_take_code(walk);
	} else if (has_bytecode ||
		   (!frame->has_row && !frame->exact && (!v8->is_beyond || v8->fuel < 0))) {
		if (!has_bytecode)
			walk->fault = RUNTIME_NO_CODE;
		else if (offset != V8_NO_OFFSET && !frame->exact)
			v8->interpreter = frame->pc;
		v8_take_unoptimized(walk, V8_SLOT(walk, BYTECODE), offset, false);
	} else {
		return 0;
	}
	runtime_anchor_frames(walk, frame->fp);
	return 0;
}

RUNTIME_INLINE void v8_begin(struct runtime_walk *walk, const struct unwind_state *state)
{
	struct v8_walk *v8 = &walk->v8;

	runtime_begin(walk);
	walk->fault = RUNTIME_NO_FAULT;
	v8->seed = runtime_hash_add(walk->seed, walk->thread_id);
	v8->fuel = v8->first_fuel = V8_FREE_FUEL + V8_FUEL_PER_SEARCH * (__s64)walk->searches;
	v8->string_steps = V8_STRING_STEPS;
	__builtin_memset(v8->known_maps, 0, sizeof(v8->known_maps));
	v8->foreign_page = v8->script = v8->interpreter = 0;
	v8->is_beyond = false;
	v8->leaf_fp = state->regs[UNWIND_REG_FP];
	v8->link = V8_LINK(state);
	v8->function = state->regs[V8_REG_FUNCTION];
	v8->bytecode = state->regs[V8_REG_BYTECODE];
	v8->bytecode_offset = state->regs[V8_REG_OFFSET];
	v8->signature_bits = state->signature_bits;
}

RUNTIME_INLINE bool v8_is_above(__u64 address, __u64 sp)
{
	return !(address % 8) && address - sp < V8_MAX_FRAME_SIZE;
}

/* The frame by which V8 calls native code has a mark, and then a pointer to its own end. */
RUNTIME_INLINE bool v8_is_exit(struct runtime_walk *walk, __u64 fp)
{
	__u64 mark = v8_slot(walk, fp - V8_CONTEXT_SLOT);

	return mark - 1 < V8_MAX_MARK && !(mark % 2) &&
	       fp - V8_FUNCTION_SLOT - v8_slot(walk, fp - V8_FUNCTION_SLOT) < SNAPSHOT_PAGE_SIZE;
}

/* Native code may keep anything in the frame pointer. Then this searches up the stack. */
static long v8_follow_frame(__u32 index __attribute__((unused)), struct runtime_loop *loop)
{
	struct runtime_walk *walk = loop->walk;
	struct v8_walk *v8 = &walk->v8;
	struct native_frame *frame = &v8->frame;
	__u64 fp = frame->fp;

	frame->follows_fp = v8_is_above(fp, frame->sp) && v8_is_above(v8_slot(walk, fp), fp + 16);
	if (frame->follows_fp || frame->exact)
		v8_take_frame(walk);
	if (frame->follows_fp) {
		__u64 pc = v8_slot(walk, fp + 8) & ~0ULL >> v8->signature_bits % 64;

		*frame = (struct native_frame){ pc, fp + 16, .fp = v8_slot(walk, fp) };
		/* Some built-ins push an object before they make their frame. It is in no code. */
		frame->has_row = v8_is_object(pc) && !v8_follows_call(walk, pc);
		return 0;
	}
	*frame = (struct native_frame){ .sp = frame->sp + 8 };
	if (++v8->searched > V8_SEARCH_WORDS || walk->fault == RUNTIME_TOO_DEEP)
		return 1;
	/* A page may never have been touched, or lie past the stack. A failed read is slow. */
	if (!v8_slot(walk, frame->sp) && !walk->frames.size) {
		v8->searched += SNAPSHOT_PAGE_SIZE / 8;
		frame->sp += SNAPSHOT_PAGE_SIZE - 8 - frame->sp % SNAPSHOT_PAGE_SIZE;
	} else if (v8_is_exit(walk, frame->sp + V8_CONTEXT_SLOT)) {
		frame->fp = frame->sp + V8_CONTEXT_SLOT;
		walk->record.guessed_sp = walk->record.guessed_sp ?: (__u32)frame->fp;
	}
	return 0;
}

/* A snapshot holds no objects, so the frames beyond a pending native walk are taken now. */
RUNTIME_INLINE void v8_finish(struct runtime_walk *walk, const struct unwind_state *state,
			      enum stack_end end)
{
	struct runtime_loop loop = { walk };
	struct v8_walk *v8 = &walk->v8;
	__s64 spent;

	v8->frame = (struct native_frame){ state->pc, state->regs[UNWIND_REG_SP],
					   state->regs[UNWIND_REG_FP], .exact = state->exact };
	v8->searched = 0;
	v8->is_beyond = true;
	if (end == STACK_PENDING)
		RUNTIME_LOOP(MAX_USER_FRAMES + V8_SEARCH_WORDS, v8_follow_frame, &loop);
	spent = v8->first_fuel - v8->fuel - V8_FREE_FUEL;
	if (spent > 0)
		walk->searches -= runtime_least(walk->searches, (__u64)spent / V8_FUEL_PER_SEARCH);
}
