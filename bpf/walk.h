/* The walk of a user stack, by the rows that user space has loaded. */
#pragma once

#include "bpf/interpreter.h"

/* An address that no window has, as windows are aligned. */
#define NO_WINDOW 1

static __noinline bool window_load(struct unwind_memory *memory, __u64 address)
{
	bool loaded = !bpf_probe_read_user(memory->words, WINDOW_SIZE, (void *)address);

	memory->address = loaded ? address : NO_WINDOW;
	return loaded;
}

static __always_inline bool unwind_read(struct unwind_memory *memory, __u64 address, __u64 *word)
{
	__u64 window = address & ~(WINDOW_SIZE - 1ULL);

	if (address % 8 || (memory->address != window && !window_load(memory, window)))
		return false;
	*word = memory->words[address / 8 % (WINDOW_SIZE / 8)];
	return true;
}

#include "bpf/unwind_step.h"

/* These three are global functions, so that the verifier goes through each only once. */

__noinline int walk_step(struct scratch *scratch)
{
	if (!scratch)
		return STACK_UNREADABLE;
	return unwind_step(&scratch->resume.state, &scratch->rule, &scratch->memory);
}

__noinline int chunk_find_rule(__u32 module, __u64 address)
{
	__u64 key = chunk_key(module, address, CHUNK_PAGE_SHIFT), position = 0;
	__u32 wanted = (address & ((1 << CHUNK_PAGE_SHIFT) - 1)) << 16 | 0xffff;
	const struct chunk *chunk = bpf_map_lookup_elem(&chunks, &key);

	if (chunk && chunk->rows[0] == CHUNK_PADDING) {
		key = chunk_key(module, address, CHUNK_PART_SHIFT);
		chunk = bpf_map_lookup_elem(&chunks, &key);
	}
	if (!chunk || address >= CHUNK_MAX_ADDRESS)
		return RULE_MISSING;
	for (__u64 step = 64; step; step /= 2) {
		__u64 next = position + step;

		OPAQUE(next);
		if (next < CHUNK_ROWS && chunk->rows[next] <= wanted)
			position = next;
	}
	return chunk->rows[position] & 0xffff;
}

__noinline int process_find_rule(__u32 pid, __u32 generation, __u64 address)
{
	const struct process_code *code = bpf_map_lookup_elem(&processes, &pid);

	if (!code || code->generation != generation)
		return RULE_MISSING;
	for (__u32 i = 0; i < MAX_RANGES && i < code->count; i++) {
		const struct code_range *range = &code->ranges[i];

		if ((address - range->start) >> CHUNK_PAGE_SHIFT < range->pages)
			return range->module ?
				       chunk_find_rule(range->module, address - range->bias) :
				       0;
	}
	return RULE_MISSING;
}

/* Fills in scratch->rule, unless the kernel lacks the mapping or the rows. */
static bool walk_find_rule(struct scratch *scratch, __u64 address)
{
	__u32 generation = scratch->record.generation, id;
	struct cached_rule *cached =
		&scratch->cache[hash_add(generation, address) % RULE_CACHE_SIZE];
	const struct unwind_rule *rule;

	if (settings.frame_pointers_only)
		return true;
	if (!generation)
		return false;
	if (cached->address == address && cached->generation == generation)
		id = cached->rule;
	else
		id = process_find_rule(scratch->record.task.pid, generation, address);
	rule = bpf_map_lookup_elem(&rules, &id);
	if (!rule)
		return false;
	scratch->rule = *rule;
	/* The kernel reuses a hash element at once, so what was read may be another's. */
	barrier();
	if (shared.table_version != scratch->table_version)
		return false;
	*cached = (struct cached_rule){ address, generation, id };
	return true;
}

static void walk_read_code(struct unwind_state *state)
{
	bpf_probe_read_user(&state->code, sizeof(state->code), (void *)state->pc);
}

/* One frame stands for a whole run of a runtime's. The hash gets their functions instead. */
static __always_inline long walk_run(struct scratch *scratch, __u32 depth, bool follows_row)
{
	struct unwind_state *state = &scratch->resume.state;
	struct stack_record *record = &scratch->record;
	__u64 place = (__u64)record->kernel_depth + depth;

	OPAQUE(place);
	if (place >= MAX_FRAMES)
		return 1;
	scratch->tail[place] = unwind_frame(state) | FRAME_RUN;
	scratch->hash = hash_add(scratch->hash, FRAME_RUN);
	record->user_depth = depth + 1;
	scratch->rule = (struct unwind_rule){ .kind = UNWIND_NONE };
	record->end = interpreter_walk_run(scratch, !follows_row) ?: walk_step(scratch);
	return record->end != STACK_GOES_ON;
}

/* Steps out of a frame, and shows it to a runtime if it may be one of that's functions. */
static __always_inline enum stack_end walk_step_with_runtime(struct scratch *scratch)
{
	struct unwind_state *state = &scratch->resume.state;
	struct native_frame *frame = &scratch->frame;
	enum stack_end end;

	*frame = (struct native_frame){ state->pc, state->regs[UNWIND_REG_SP],
					state->regs[UNWIND_REG_FP], state->exact,
					.has_row = scratch->rule.kind != UNWIND_NONE };
	end = walk_step(scratch);
	frame->follows_fp = state->regs[UNWIND_REG_SP] == frame->fp + 16;
	/* A frame of C may still hold what a function that has returned left in its place. */
	if ((frame->follows_fp || frame->exact) && !unwind_rule_is_given(&scratch->rule))
		interpreter_walk_frame(scratch);
	return end;
}

static long walk_one_frame(__u32 depth, struct loop *loop)
{
	struct scratch *scratch = loop->scratch;
	struct unwind_state *state = &scratch->resume.state;
	struct stack_record *record = &scratch->record;
	bool follows_row = !depth || scratch->rule.kind != UNWIND_NONE;
	__u64 place = (__u64)record->kernel_depth + depth, frame = unwind_frame(state);
	bool found, takes_frames;

	if (WALKS_JAVA && state->pc - scratch->runtime_code < scratch->runtime_code_size)
		return walk_run(scratch, depth, follows_row);
	found = walk_find_rule(scratch, unwind_lookup_address(state));
	/* A signal handler returns to the very start of the trampoline. */
	if (found && scratch->rule.kind == UNWIND_SIGNAL && depth)
		frame |= FRAME_EXACT;
	OPAQUE(place);
	if (place >= MAX_FRAMES)
		return 1;
	scratch->tail[place] = frame;
	scratch->hash = hash_add(scratch->hash, frame);
	record->user_depth = depth + 1;
	takes_frames = WALKS_JS && scratch->runtime_need == RUNTIME_NEEDS_FRAMES;
	if (RUNTIME_WALKED_KINDS && (scratch->runtime_depth || takes_frames))
		interpreter_note_native_frame(depth, state->regs[UNWIND_REG_SP]);
	if (follows_row && (!found || scratch->rule.kind == UNWIND_NONE))
		walk_read_code(state);
	if (found && takes_frames)
		record->end = walk_step_with_runtime(scratch);
	else
		record->end = found ? walk_step(scratch) : STACK_PENDING;
	return record->end != STACK_GOES_ON;
}

/* Walks the current task's stack from scratch->resume.state, and adds the frames to the record. */
static void walk_user_stack(struct scratch *scratch)
{
	struct loop loop = { scratch };

	scratch->memory.address = NO_WINDOW;
	bpf_loop(MAX_USER_FRAMES, walk_one_frame, &loop, 0);
	if (scratch->record.end == STACK_GOES_ON)
		scratch->record.end = STACK_TOO_DEEP;
}
