/*
 * The walk of a thread's Java frames. They lie on the native stack, in runs. Each run begins where
 * the native walk gets to the code cache, and ends in the stub by which native code has called
 * Java.
 */
#pragma once

#include "bpf/runtime/hotspot_between.h"
#include "bpf/runtime/hotspot_guess.h"

/* The steps of one sample, in all. Each takes a read or two. */
#define HOTSPOT_FUEL 12288

/* Once so many frames have followed from a choice, the others are dropped. */
#define HOTSPOT_SURE_FRAMES 3

/* The call stub's code lies within so many bytes of the place that methods return to. */
#define HOTSPOT_CALL_STUB_REACH 256ULL

/* The VM's own code calls some stubs too. They push no more than this. */
#define HOTSPOT_SMALL_FRAME 64

/* The first eight letters of some stubs' names. */
#define HOTSPOT_ADAPTERS 0x204932432f433249 /* "I2C/C2I " */
#define HOTSPOT_HANDLE_ADAPTERS 0x6148646f6874654d /* "MethodHa" */
#define HOTSPOT_VTABLE 0x6320656c62617476 /* "vtable c" */
#define HOTSPOT_FLUSH 0x63695f6873756c66 /* "flush_ic" */
#define HOTSPOT_SIGNATURES 0x732065766974616e /* "native s" */
#define HOTSPOT_JNI_GETTER 0x747361665f696e6a /* "jni_fast" */
#define HOTSPOT_DEOPTIMIZATION 0x696d6974706f6544 /* "Deoptimi" */
#define HOTSPOT_UNCOMMON_TRAP 0x6e6f6d6d6f636e55 /* "Uncommon" */
#define HOTSPOT_UPCALL 0x735f6c6c61637075 /* "upcall_s" */

/* What became of a choice. */
enum hotspot_outcome {
	HOTSPOT_WRONG,
	HOTSPOT_TAKEN, /* its frame was added, and its callers are on offer */
	HOTSPOT_COMPILED, /* its blob and its innermost site are loaded */
	HOTSPOT_LAST, /* walk->record.end tells how the run ends */
};

RUNTIME_INLINE enum hotspot_outcome hotspot_end(struct runtime_walk *walk, enum stack_end end)
{
	walk->record.end = end;
	return HOTSPOT_LAST;
}

/* Offers the one caller of a method that is calling another. */
RUNTIME_INLINE void hotspot_offer_sure(struct runtime_walk *walk, __u64 link, __u64 sp)
{
	if (++walk->java.sure_frames >= HOTSPOT_SURE_FRAMES)
		walk->java.choice_count = 0;
	hotspot_offer_link(walk, link, sp, HOTSPOT_CALLS_METHOD);
}

/* Ends the run in a stub that native code has called. `wrapper` keeps the next anchor. */
RUNTIME_GLOBAL int hotspot_take_call_stub(struct runtime_walk *walk, __u64 name, __u64 wrapper)
{
	const struct hotspot_choice *frame;

	if (!walk)
		return HOTSPOT_WRONG;
	frame = &walk->java.frame;
	if (!hotspot_is_on_stack(walk, frame->fp) ||
	    hotspot_holds(walk, hotspot_slot(walk, frame->fp + 8)))
		return HOTSPOT_WRONG;
	hotspot_read_stub(walk, name);
	if (!runtime_add_frame(
		    walk, (name ? frame->pc : walk->java.vm.call_stub) - walk->java.vm.start, 0))
		return hotspot_end(walk, STACK_TOO_DEEP);
	runtime_anchor_frames(walk, frame->fp);
	/* The stub's last instructions look like a method's, but its frame is still there. */
	if (hotspot_edge_frame_size(walk->java.code[0], true))
		walk->java.code[0] = 0;
	walk->java.has_run = true;
	walk->java.next_anchor = wrapper ? wrapper + walk->table.java.at.wrapper_anchor : 0;
	return hotspot_end(walk, STACK_GOES_ON);
}

RUNTIME_INLINE __u32 hotspot_position(struct runtime_walk *walk)
{
	const struct hotspot_walk *java = &walk->java;
	__u64 position = java->regs[HOTSPOT_REG_BYTECODE] - java->bytecode;

	if (java->frame.callee != HOTSPOT_CALLS_NOTHING || position >= java->bytecode_size)
		position = hotspot_slot(walk, java->frame.fp - HOTSPOT_BYTECODE_SLOT(
								       walk->table.java.major)) -
			   java->bytecode;
	return position < java->bytecode_size ? position : 0;
}

RUNTIME_GLOBAL int hotspot_take_interpreted(struct runtime_walk *walk)
{
	__u64 fp, method, caller_sp;

	if (!walk)
		return HOTSPOT_WRONG;
	/* The frames that replace a compiled one still have the methods of some earlier frames. */
	if (walk->java.is_unpacking)
		return hotspot_end(walk, STACK_RUNTIME_FRAME);
	fp = walk->java.frame.fp;
	method = hotspot_slot(walk, fp - HOTSPOT_METHOD_SLOT);
	caller_sp = hotspot_slot(walk, fp - HOTSPOT_CALLER_SP_SLOT);
	if (fp % 8 || !hotspot_is_on_stack(walk, fp - HOTSPOT_METHOD_SLOT) ||
	    caller_sp - fp + HOTSPOT_CALLER_SP_SLACK >= HOTSPOT_REACH ||
	    !hotspot_holds(walk, hotspot_slot(walk, fp + 8)))
		return HOTSPOT_WRONG;
	hotspot_read_method(walk, method);
	if (!runtime_add_frame(walk, RUNTIME_LINES(walk) ? hotspot_position(walk) : 0, 0))
		return hotspot_end(walk, STACK_TOO_DEEP);
	hotspot_offer_sure(walk, fp, caller_sp);
	return HOTSPOT_TAKEN;
}

/* While the interpreter enters a method or leaves it, the frame pointer is still the caller's. */
RUNTIME_GLOBAL int hotspot_take_interrupted(struct runtime_walk *walk)
{
	const struct hotspot_choice *frame;
	__u64 method;

	if (!walk)
		return HOTSPOT_WRONG;
	frame = &walk->java.frame;
	method = walk->java.regs[HOTSPOT_REG_METHOD];
	if (!hotspot_lacks_frame(walk) ||
	    frame->pc - runtime_read_word(walk, method + walk->table.java.at.entry) >=
		    HOTSPOT_ENTRY_SIZE) {
		walk->java.may_be_in_transit = false;
		hotspot_offer(walk, frame->pc, frame->sp, frame->fp, HOTSPOT_CALLS_NOTHING);
		hotspot_offer_for_old_frame(walk);
		return HOTSPOT_TAKEN;
	}
	hotspot_read_method(walk, method);
	if (!runtime_add_frame(walk, 0, 0))
		return hotspot_end(walk, STACK_TOO_DEEP);
	hotspot_offer_in_transit(walk);
	hotspot_offer_for_new_frame(walk);
	return HOTSPOT_TAKEN;
}

RUNTIME_GLOBAL int hotspot_take_stub(struct runtime_walk *walk)
{
	const struct hotspot_choice *frame;
	struct hotspot_walk *java;
	bool is_bare;
	__u64 name;

	if (!walk)
		return HOTSPOT_WRONG;
	java = &walk->java;
	frame = &java->frame;
	name = hotspot_field(walk, walk->table.java.at.blob_name);
	if (frame->callee == HOTSPOT_CALLS_METHOD &&
	    hotspot_is_return_barrier(runtime_read_word(walk, frame->pc)))
		return hotspot_end(walk, STACK_VIRTUAL_THREAD);
	hotspot_read_stub(walk, name);
	if (java->stub_name == HOTSPOT_UPCALL)
		return hotspot_take_call_stub(walk, name, 0);
	/* No other stub calls a method. */
	if (frame->callee == HOTSPOT_CALLS_METHOD)
		return HOTSPOT_WRONG;
	if (!runtime_add_frame(walk, frame->pc - java->vm.start, 0))
		return hotspot_end(walk, STACK_TOO_DEEP);
	java->is_unpacking = java->stub_name == HOTSPOT_DEOPTIMIZATION ||
			     java->stub_name == HOTSPOT_UNCOMMON_TRAP;
	java->sure_frames = 0;
	if (java->stub_name == HOTSPOT_ADAPTERS || java->stub_name == HOTSPOT_HANDLE_ADAPTERS ||
	    java->stub_name == HOTSPOT_VTABLE || java->stub_name == HOTSPOT_SIGNATURES) {
		if (frame->callee == HOTSPOT_CALLS_NOTHING)
			hotspot_offer_for_link(walk, java->stub_name != HOTSPOT_VTABLE &&
							     java->stub_name != HOTSPOT_SIGNATURES);
		return HOTSPOT_TAKEN;
	}
	is_bare = java->stub_name == HOTSPOT_FLUSH || java->stub_name == HOTSPOT_JNI_GETTER ||
		  (frame->callee == HOTSPOT_CALLS_NOTHING && hotspot_is_fetch(java->code[0]));
	if (frame->callee == HOTSPOT_CALLS_NOTHING &&
	    (is_bare || (frame->fp - frame->sp < HOTSPOT_SMALL_FRAME &&
			 !hotspot_holds(walk, hotspot_slot(walk, frame->fp + 8))))) {
		java->code[0] = is_bare ? HOTSPOT_RET : 0;
		hotspot_offer(walk, frame->pc, frame->sp, frame->fp, HOTSPOT_IS_NATIVE);
	}
	if (!is_bare)
		hotspot_offer_for_stub(walk);
	return HOTSPOT_TAKEN;
}

/* For a method that is at no safepoint: how its frame differs from the usual one. */
RUNTIME_GLOBAL int hotspot_read_shape(struct runtime_walk *walk)
{
	if (!walk)
		return 0;
	if (walk->java.frame.callee == HOTSPOT_CALLS_NOTHING)
		walk->java.edge = hotspot_find_edge(walk);
	else
		hotspot_read_code(walk, walk->java.frame.pc);
	if (hotspot_has_scopes(walk))
		walk->java.pushed = hotspot_find_pushes(walk);
	return 0;
}

/* For a place that the memo lacks. A method calls only at a safepoint, which has a PcDesc. */
RUNTIME_GLOBAL int hotspot_take_compiled(struct runtime_walk *walk, __u64 key)
{
	const struct hotspot_offsets *at;
	struct hotspot_walk *java;
	bool is_interrupted, is_safepoint;
	__u64 pc, desc;
	__u32 scope;

	if (!walk)
		return HOTSPOT_WRONG;
	at = &walk->table.java.at;
	java = &walk->java;
	pc = java->frame.pc;
	is_interrupted = java->frame.callee == HOTSPOT_CALLS_NOTHING;
	/* Some of a method's calls go through a stub at the end of its own code. */
	if (is_interrupted && pc >= hotspot_address(walk, at->stubs, 0) &&
	    hotspot_return_address(walk) - java->blob.object < pc - java->blob.object) {
		hotspot_offer_frameless(walk, java->frame.sp + HOTSPOT_RETURN_SIZE,
					HOTSPOT_CALLS_STUB);
		return HOTSPOT_TAKEN;
	}
	/* A frame that is to be deoptimized returns to a handler, and keeps where it was. */
	if (pc == hotspot_address(walk, at->deoptimize, 0) ||
	    pc == hotspot_address(walk, at->deoptimize_handle, 0))
		pc = hotspot_slot(walk,
				  java->frame.sp + (__s32)hotspot_field(walk, at->original_pc));
	hotspot_find_desc(walk, pc + is_interrupted);
	desc = java->found;
	is_safepoint = !hotspot_has_scopes(walk) || (desc && (__u32)desc == java->wanted);
	if (java->frame.callee == HOTSPOT_CALLS_METHOD && (!is_safepoint || java->frame.sp % 16))
		return HOTSPOT_WRONG;
	if (is_interrupted || !is_safepoint)
		hotspot_read_shape(walk);
	/* Code that saves registers lies out of line, far from the PcDescs of its methods. */
	if (java->edge || java->pushed)
		scope = 0;
	else if (is_interrupted || !is_safepoint)
		scope = hotspot_find_scope(walk, java->before, desc);
	else
		scope = desc >> 32;
	hotspot_read_scope(walk, scope);
	if (java->frame.callee == HOTSPOT_CALLS_METHOD && pc == java->frame.pc)
		hotspot_keep_site(walk, key);
	return HOTSPOT_COMPILED;
}

/* Whether a choice that was found by searching may be an old return address, of another call. */
RUNTIME_GLOBAL int hotspot_calls_elsewhere(struct runtime_walk *walk)
{
	const struct hotspot_choice *frame;
	bool has_target;
	__u64 target;

	if (!walk)
		return true;
	frame = &walk->java.frame;
	target = hotspot_call_target(walk, frame->pc);
	has_target = hotspot_find_blob(walk, target);
	if (frame->callee == HOTSPOT_CALLS_STUB)
		return has_target ? walk->java.blob.object != (frame->target & ~HOTSPOT_OR_NATIVE) :
				    !target || !(frame->target & HOTSPOT_OR_NATIVE);
	return has_target && hotspot_is_method(walk) && hotspot_has_scopes(walk) &&
	       hotspot_field(walk, walk->table.java.at.method) != frame->target;
}

/* Makes the best choice the frame, and puts the next word up the stack in its place. */
RUNTIME_INLINE void hotspot_choose(struct runtime_walk *walk)
{
	struct hotspot_walk *java = &walk->java;
	struct hotspot_choice *choice = &java->choices[--java->choice_count % HOTSPOT_CHOICES];

	java->frame = *choice;
	walk->record.depth = choice->depth;
	walk->hash = choice->hash;
	if (!choice->further)
		return;
	java->choice_count++;
	choice->further--;
	if (choice->callee == HOTSPOT_CALLS_METHOD)
		choice->fp = choice->pc;
	choice->pc = hotspot_slot(walk, choice->sp);
	choice->sp += 8;
}

/*
 * Tells the stub that lies before the call stub from that. The call stub keeps the 16 bits of MXCSR
 * on top of the stack, under a stale upper half: an address in any code that spans a 4 GiB
 * boundary.
 */
RUNTIME_INLINE bool hotspot_is_called_from_java(struct runtime_walk *walk, bool may_be)
{
	__u64 address = hotspot_return_address(walk);

	return hotspot_holds(walk, address * may_be) && (__u32)address >> 16;
}

RUNTIME_INLINE enum hotspot_outcome hotspot_take_choice(struct runtime_walk *walk)
{
	struct hotspot_walk *java = &walk->java;
	const struct hotspot_choice *frame = &java->frame;
	bool is_interrupted;
	__u64 key;

	hotspot_choose(walk);
	if (frame->callee == HOTSPOT_IS_NATIVE) {
		java->frame.callee = HOTSPOT_CALLS_NOTHING;
		java->next_anchor = 0;
		runtime_anchor_frames(walk, frame->fp);
		return hotspot_end(walk, STACK_GOES_ON);
	}
	is_interrupted = frame->callee == HOTSPOT_CALLS_NOTHING;
	if (!hotspot_holds(walk, frame->pc) || (frame->target && hotspot_calls_elsewhere(walk)))
		return HOTSPOT_WRONG;
	if (frame->pc - java->vm.interpreter < java->vm.interpreter_size)
		return is_interrupted && java->may_be_in_transit ? hotspot_take_interrupted(walk) :
								   hotspot_take_interpreted(walk);
	if (frame->pc == java->vm.call_stub ||
	    (is_interrupted &&
	     frame->pc - java->vm.call_stub + HOTSPOT_CALL_STUB_REACH <
		     2 * HOTSPOT_CALL_STUB_REACH &&
	     !hotspot_is_called_from_java(walk, frame->pc < java->vm.call_stub)))
		return hotspot_take_call_stub(
			walk, 0,
			frame->pc < java->vm.call_stub ?
				java->regs[HOTSPOT_REG_ARGUMENT] :
				hotspot_slot(walk, frame->fp - HOTSPOT_WRAPPER_SLOT));
	key = hash_add(walk->seed, frame->pc);
	java->edge = java->pushed = 0;
	if (frame->callee == HOTSPOT_CALLS_METHOD && !(frame->sp % 16) &&
	    runtime_recall_site(&java->site, key) &&
	    hotspot_load_blob(walk, java->vm.start + java->site.block, frame->pc) &&
	    runtime_site_holds(&java->site, key, java->stamp))
		return HOTSPOT_COMPILED;
	if (!hotspot_find_blob(walk, frame->pc))
		return HOTSPOT_WRONG;
	return hotspot_is_method(walk) ? hotspot_take_compiled(walk, key) : hotspot_take_stub(walk);
}

/* Adds the frame of the site. After the outermost of a blob, it offers the callers. */
RUNTIME_INLINE enum hotspot_outcome hotspot_take_site(struct runtime_walk *walk)
{
	struct hotspot_walk *java = &walk->java;
	__u64 sp = java->frame.sp + hotspot_frame_size(walk);

	walk->function.id = java->site.function;
	if (!runtime_add_frame(walk, java->site.position,
			       java->site.outer ? 0 : (java->frame.pc - java->vm.start) & ~1ULL))
		return hotspot_end(walk, STACK_TOO_DEEP);
	if (java->site.outer)
		return HOTSPOT_COMPILED;
	java->is_unpacking = false;
	if (java->frame.callee == HOTSPOT_CALLS_METHOD) {
		hotspot_offer_sure(walk, sp - 16, sp);
	} else {
		java->sure_frames = 0;
		hotspot_offer_for_method(walk);
	}
	return HOTSPOT_TAKEN;
}

static long hotspot_step(__u32 index __attribute__((unused)), struct runtime_loop *loop)
{
	struct runtime_walk *walk = loop->walk;
	struct hotspot_walk *java = &walk->java;
	int outcome = HOTSPOT_COMPILED;

	if (--java->fuel < 0) {
		outcome = hotspot_end(walk, STACK_TOO_DEEP);
	} else if (java->is_inlined) {
		hotspot_read_scope(walk, java->site.outer);
	} else if (java->choice_count) {
		outcome = hotspot_take_choice(walk);
	} else {
		outcome = hotspot_end(walk, STACK_RUNTIME_FRAME);
	}
	if (outcome == HOTSPOT_COMPILED)
		outcome = hotspot_take_site(walk);
	java->is_inlined = outcome == HOTSPOT_COMPILED;
	if (outcome == HOTSPOT_WRONG)
		java->sure_frames = 0;
	if (outcome != HOTSPOT_LAST)
		return 0;
	java->choice_count = java->sure_frames = 0;
	if (walk->record.end != STACK_GOES_ON)
		return 1;
	java->run_start = walk->record.depth;
	if (java->follows_anchors)
		hotspot_offer_anchor(walk, java->next_anchor, java->frame.sp);
	return !java->choice_count;
}

/* Walks from the choices on offer. */
RUNTIME_INLINE void hotspot_run(struct runtime_walk *walk)
{
	struct runtime_loop loop = { walk };
	struct hotspot_walk *java = &walk->java;

	java->is_inlined = java->is_unpacking = false;
	java->may_be_in_transit = true;
	RUNTIME_LOOP(HOTSPOT_FUEL + 1, hotspot_step, &loop);
	if (walk->record.end == STACK_RUNTIME_FRAME && walk->record.depth == java->run_start) {
		walk->function.id = RUNTIME_DAMAGED;
		runtime_add_frame(walk, 0, 0);
	}
	/* Nothing but the VM's own start comes before its first method. */
	if (java->has_run && walk->record.depth > 2 && walk->record.end == STACK_GOES_ON)
		java->vm.seed = walk->seed;
}

RUNTIME_INLINE void hotspot_begin(struct runtime_walk *walk)
{
	struct hotspot_walk *java = &walk->java;

	/* The walks share their memory. */
	if (walk->record.kind != RUNTIME_JAVA)
		java->vm.seed = 0;
	runtime_begin(walk);
	if (java->vm.seed != walk->seed)
		hotspot_read_vm(walk);
	hotspot_forget_method(walk);
	walk->fault = RUNTIME_NO_FAULT;
	walk->function.version = walk->table.java.major;
	walk->function.first_line = 0;
	walk->record.code_start = java->vm.start;
	walk->record.code_size = java->vm.size;
	java->fuel = HOTSPOT_FUEL;
	java->native_sp = walk->sp;
	java->blob.size = java->choice_count = java->sure_frames = java->run_start = 0;
	java->has_run = java->follows_anchors = false;
}

RUNTIME_GLOBAL int hotspot_offer_state(struct runtime_walk *walk, const struct unwind_state *state)
{
	if (!walk || !state)
		return 0;
	hotspot_offer(walk, state->pc, state->regs[UNWIND_REG_SP], state->regs[UNWIND_REG_FP],
		      state->exact ? HOTSPOT_CALLS_NOTHING : HOTSPOT_CALLS_STUB);
	if (state->exact) {
		__builtin_memcpy(walk->java.regs, state->regs, sizeof(state->regs));
		hotspot_read_code(walk, state->pc);
	}
	return 0;
}

/*
 * Walks the run that a native walk has got to, and leaves `state` in its call stub. A step with no
 * unwind row, which `is_guess` tells of, may have skipped the first frames.
 */
RUNTIME_INLINE enum stack_end hotspot_walk_run(struct runtime_walk *walk,
					       struct unwind_state *state, bool is_guess)
{
	const struct hotspot_choice *frame = &walk->java.frame;

	if (!is_guess || !hotspot_offer_next_run(walk, walk->java.native_sp))
		hotspot_offer_state(walk, state);
	hotspot_run(walk);
	if (walk->record.end != STACK_GOES_ON)
		return walk->record.end;
	walk->java.native_sp = frame->fp;
	state->pc = frame->pc;
	state->regs[UNWIND_REG_SP] = frame->sp;
	state->regs[UNWIND_REG_FP] = frame->fp;
	state->known |= 1U << UNWIND_REG_FP;
	state->exact = frame->callee == HOTSPOT_CALLS_NOTHING;
	state->code = state->exact ? walk->java.code[0] : 0;
	state->sp_is_bound = false;
	return STACK_GOES_ON;
}

/* Adds the runs that lie beyond `state`, where a native walk has ended in that way. */
RUNTIME_INLINE void hotspot_finish(struct runtime_walk *walk, const struct unwind_state *state,
				   enum stack_end end)
{
	struct hotspot_walk *java = &walk->java;
	bool is_on_offer = end != STACK_COMPLETE && walk->record.end == STACK_GOES_ON;

	if (is_on_offer && state->exact && hotspot_holds(walk, state->pc) && !walk->record.depth)
		hotspot_offer_state(walk, state);
	else if (is_on_offer)
		is_on_offer = hotspot_offer_next_run(walk, java->native_sp) ||
			      (end == STACK_PENDING && !java->has_run &&
			       (hotspot_offer_guess(walk, state->regs[UNWIND_REG_FP]) ||
				hotspot_offer_found(walk, state->regs[UNWIND_REG_FP])));
	java->follows_anchors = true;
	if (is_on_offer)
		hotspot_run(walk);
	if (walk->futex && walk->record.depth)
		hotspot_find_monitor(walk, walk->sp);
}
