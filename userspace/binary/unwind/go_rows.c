#include "binary/unwind/go_rows.h"

#include "base/macros.h"
#include "binary/unwind/frame_state.h"
#include "binary/unwind/go_table.h"
#include "binary/unwind/unwind_layer.h"

#define WORD 8
#define LARGEST_FRAME (1 << 30)
/* What a signal handler takes from the stack to inject a call, besides a return address. */
#define INJECTED_BYTES (FRAME_ENTRY_HEIGHT ? 0 : 16)
#define MOST_ASSEMBLY_BYTES (8 * MIB)

enum role {
	ROLE_PLAIN,
	ROLE_ROOT,
	ROLE_LEAVES, /* goes to the scheduler's stack for good: a root from there on */
	ROLE_SWITCHES, /* calls something on another stack, and comes back */
	ROLE_CLONE,
	ROLE_INJECTED, /* a signal handler makes it look as if it had been called */
	ROLE_HANDLER,
	ROLE_SIGRETURN,
};

static const struct {
	const char *name;
	enum role role;
} roles[] = {
	{ "runtime.goexit", ROLE_ROOT },
	{ "runtime.mstart", ROLE_ROOT },
	{ "runtime.rt0_go", ROLE_ROOT },
	{ "_rt0_amd64", ROLE_ROOT },
	{ "_rt0_amd64_linux", ROLE_ROOT },
	{ "_rt0_arm64_linux", ROLE_ROOT },
	{ "runtime.mcall", ROLE_LEAVES },
	{ "runtime.morestack", ROLE_LEAVES },
	{ "runtime.systemstack", ROLE_SWITCHES },
	{ "runtime.asmcgocall", ROLE_SWITCHES },
	{ "runtime.cgocallback", ROLE_SWITCHES },
	{ "runtime.nanotime1", ROLE_SWITCHES },
	{ "runtime.walltime", ROLE_SWITCHES },
	{ "runtime.walltime1", ROLE_SWITCHES },
	{ "runtime.vgetrandom1", ROLE_SWITCHES },
	{ "runtime.callCgoMmap", ROLE_SWITCHES },
	{ "runtime.callCgoMunmap", ROLE_SWITCHES },
	{ "runtime.callCgoSigaction", ROLE_SWITCHES },
	{ "runtime.sigfwd", ROLE_SWITCHES },
	{ "time.now", ROLE_SWITCHES },
	{ "runtime.clone", ROLE_CLONE },
	{ "runtime.asyncPreempt", ROLE_INJECTED },
	{ "runtime.sigpanic", ROLE_INJECTED },
	{ "runtime.sigpanic0", ROLE_INJECTED },
	{ "runtime.sigtramp", ROLE_HANDLER }, /* Go's traceback stops here; this one need not */
	{ "runtime.sigreturn", ROLE_SIGRETURN },
	{ "runtime.sigreturn__sigaction", ROLE_SIGRETURN },
};

struct go_reader {
	struct unwind_layer layer;
	struct code_image *image;
	uint64_t assembly_bytes;
};

/* What reading a function's assembly from top to bottom has shown so far. */
struct assembly {
	enum role role;
	int32_t slots[FRAME_VALUES]; /* the heights at which FP and BX were saved, or 0 */
	bool has_written_fp, has_written_bx, has_left_stack, has_cloned, has_tested, has_returned;

	/* Since the last jump or return. */
	bool is_fp_foreign; /* FP no longer points at this frame */
	bool has_called_away; /* a call was made on the other stack */
	bool is_sp_back;
};

static enum role role_of(const struct go_function *function)
{
	for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
		if (function->name[0] == roles[i].name[0] && !strcmp(function->name, roles[i].name))
			return roles[i].role;
	return function->flags & GO_TOP_FRAME ? ROLE_ROOT : ROLE_PLAIN;
}

/* Go has no registers that a callee saves, but for FP: on arm64, just below its frame. */
static struct unwind_rule rule_at_height(int32_t bytes, enum role role)
{
	struct unwind_rule rule = unwind_rule_at_entry();

	if (bytes < 0 || bytes > LARGEST_FRAME)
		return (struct unwind_rule){ .kind = UNWIND_UNSUPPORTED };
	rule.cfa_offset += bytes;
	rule.bx_place = UNWIND_LOST;
	if (role == ROLE_INJECTED) {
		rule.flags = UNWIND_CALLER_INTERRUPTED;
		rule.cfa_offset += INJECTED_BYTES;
	}
	if (bytes) {
		rule.ra_place = rule.fp_place = UNWIND_AT_CFA;
		rule.ra_offset = FRAME_ENTRY_HEIGHT ? -WORD : -rule.cfa_offset;
		rule.fp_offset = rule.ra_offset - WORD;
	}
	return rule;
}

static void keep_fp(struct unwind_rule *rule)
{
	rule->fp_place = UNWIND_SAME;
	rule->fp_offset = 0;
}

/* The instruction after the one that makes the frame may be the one that saves FP. */
static void add_compiled(struct go_reader *reader, const struct go_function *function,
			 enum role role)
{
	struct go_run height = go_runs_start(function);
	uint64_t end = function->start + function->size;
	struct reader heights = function->heights;
	bool has_frame = false;

	while (height.end < end && go_runs_next(&heights, &height)) {
		struct unwind_rule rule = rule_at_height(height.value, role), first = rule;

		if (height.value && !has_frame) {
			keep_fp(&first);
			unwind_layer_add(&reader->layer, height.start, height.start + 1, &first);
			has_frame = true;
		}
		unwind_layer_add(&reader->layer, height.start, MIN(height.end, end), &rule);
	}
}

static void note_write(struct assembly *assembly, uint8_t reg)
{
	assembly->has_written_fp |= reg == UNWIND_REG_FP;
	assembly->has_written_bx |= reg == UNWIND_REG_BX;
	assembly->is_fp_foreign |= reg == UNWIND_REG_FP;
}

static void note_effect(struct assembly *assembly, const struct effect *effect, int32_t sp_height)
{
	bool is_from_sp = effect->base == UNWIND_REG_SP && effect->kind != EFFECT_CONSTANT;
	int64_t height = (int64_t)sp_height - effect->offset;

	if (effect->kind == EFFECT_STORE) {
		if (!is_from_sp || assembly->has_left_stack || height <= 0 ||
		    height > LARGEST_FRAME)
			return;
		if (effect->reg == UNWIND_REG_FP && !assembly->has_written_fp)
			assembly->slots[FRAME_FP] = assembly->slots[FRAME_FP] ?: (int32_t)height;
		if (effect->reg == UNWIND_REG_BX && !assembly->has_written_bx)
			assembly->slots[FRAME_BX] = assembly->slots[FRAME_BX] ?: (int32_t)height;
	} else if (effect->reg == UNWIND_REG_SP) {
		if (is_from_sp && effect->kind == EFFECT_SET)
			return;
		assembly->has_left_stack = true;
		assembly->is_sp_back |= assembly->has_called_away;
	} else if (effect->reg == UNWIND_REG_FP && is_from_sp) {
		/* The prologue makes it this frame's; any later write is the epilogue's. */
		assembly->is_sp_back |= assembly->has_written_fp || effect->kind == EFFECT_LOAD;
		assembly->has_written_fp = true;
	} else {
		note_write(assembly, effect->reg);
	}
}

static void note_instruction(struct assembly *assembly, const struct instruction *instruction,
			     int32_t sp_height)
{
	for (int i = 0; i < instruction->effect_count; i++)
		note_effect(assembly, &instruction->effects[i], sp_height);
	for (uint32_t left = instruction->clobbers; left; left &= left - 1)
		note_write(assembly, __builtin_ctz(left));
	assembly->has_left_stack |= (instruction->clobbers >> UNWIND_REG_SP) & 1;
	assembly->has_called_away |= assembly->has_left_stack && instruction_is_call(instruction);
	assembly->has_tested |= assembly->has_cloned && instruction->flow == FLOW_BRANCH;
	assembly->has_cloned |= instruction->flow == FLOW_SYSCALL;
	assembly->has_returned |= instruction->flow == FLOW_RETURN;
	if (instruction_is_final(instruction))
		assembly->is_sp_back = assembly->is_fp_foreign = assembly->has_called_away = false;
}

/*
 * Before Go 1.21 some of these have no frame on x86-64. FP is then the caller's, which is passed
 * over. On arm64 the frame record is at the bottom of the frame, so the size matters.
 */
static struct unwind_rule rule_across_stacks(const struct assembly *assembly, int32_t bytes)
{
	struct unwind_rule rule = rule_at_height(FRAME_ENTRY_HEIGHT ? WORD : bytes, ROLE_PLAIN);

	if (assembly->is_fp_foreign || rule.fp_place != UNWIND_AT_CFA)
		return (struct unwind_rule){ .kind = UNWIND_UNSUPPORTED };
	rule.kind = UNWIND_SWITCH;
	rule.cfa_reg = UNWIND_REG_FP;
	rule.cfa_offset = -rule.fp_offset;
	return rule;
}

/* arm64 keeps FP one word below the stack pointer. */
static uint8_t place_of(int32_t slot, bool is_written, int32_t bytes, __s32 *offset)
{
	bool is_saved = slot && bytes && slot <= bytes + WORD;

	*offset = is_saved ? -slot : 0;
	if (is_saved)
		return UNWIND_AT_CFA;
	return is_written && !slot ? UNWIND_LOST : UNWIND_SAME;
}

static struct unwind_rule assembly_rule(const struct assembly *assembly,
					const struct go_function *function,
					const struct instruction *instruction, int32_t bytes)
{
	struct unwind_rule rule = rule_at_height(bytes, assembly->role);
	bool is_away = assembly->has_left_stack && instruction->flow != FLOW_RETURN;

	if ((assembly->role == ROLE_LEAVES && assembly->has_left_stack) ||
	    (assembly->role == ROLE_CLONE && assembly->has_returned))
		return (struct unwind_rule){ .kind = UNWIND_ROOT };
	if (assembly->role == ROLE_SWITCHES && is_away && !assembly->is_sp_back)
		return rule_across_stacks(assembly, bytes);
	if (rule.kind != UNWIND_OFFSET ||
	    (assembly->role != ROLE_SWITCHES && is_away && (function->flags & GO_WRITES_SP)))
		return (struct unwind_rule){ .kind = UNWIND_UNSUPPORTED };
	if (assembly->role == ROLE_CLONE && assembly->has_cloned && !assembly->has_tested)
		rule.flags |= UNWIND_ROOT_IN_CHILD;
	if (assembly->role == ROLE_INJECTED)
		return rule;
	rule.fp_place = place_of(assembly->slots[FRAME_FP], assembly->has_written_fp, bytes,
				 &rule.fp_offset);
	if (assembly->slots[FRAME_BX])
		rule.bx_place = place_of(assembly->slots[FRAME_BX], true, bytes, &rule.bx_offset);
	return rule;
}

/* Assembly may push anything, or leave the stack, and its heights do not say where. */
static void add_assembly(struct go_reader *reader, const struct go_function *function,
			 enum role role)
{
	struct go_run height = go_runs_start(function);
	uint64_t address = function->start, end = function->start + function->size;
	struct reader heights = function->heights;
	struct assembly assembly = { .role = role };

	while (address < end) {
		struct instruction instruction;
		struct unwind_rule rule;

		while (height.end <= address)
			if (!go_runs_next(&heights, &height))
				return;
		if (!instruction_decode(code_image_peek(reader->image, address), address,
					&instruction))
			instruction = (struct instruction){ .size = INSTRUCTION_ALIGNMENT };
		rule = assembly_rule(&assembly, function, &instruction, height.value);
		unwind_layer_add(&reader->layer, address, MIN(address + instruction.size, end),
				 &rule);
		note_instruction(&assembly, &instruction,
				 MIN(height.value, LARGEST_FRAME) + FRAME_ENTRY_HEIGHT);
		address += instruction.size;
	}
}

static int add_function(const struct go_function *function, void *context)
{
	const struct unwind_rule root = { .kind = UNWIND_ROOT }, signal = { .kind = UNWIND_SIGNAL };
	uint64_t end = function->start + function->size;
	struct go_reader *reader = context;
	enum role role = role_of(function);

	/* Go's linker lists the C functions that it links, with no heights. */
	if (!function->heights.size)
		return 0;
	unwind_layer_add_entry(&reader->layer, function->start, end);
	if (role == ROLE_ROOT) {
		unwind_layer_add(&reader->layer, function->start, end, &root);
	} else if (role == ROLE_SIGRETURN) {
		unwind_layer_add(&reader->layer, function->start - 1, end, &signal);
	} else if (((function->flags & (GO_ASSEMBLY | GO_WRITES_SP)) ||
		    (role != ROLE_PLAIN && !function->flags && role != ROLE_INJECTED)) &&
		   reader->assembly_bytes < MOST_ASSEMBLY_BYTES) {
		reader->assembly_bytes += function->size;
		add_assembly(reader, function, role);
	} else if (!(function->flags & GO_WRITES_SP)) {
		add_compiled(reader, function, role);
	}
	return reader->layer.error;
}

int go_rows_read(struct unwind_table *table, struct code_image *image)
{
	struct go_reader reader = { .layer.table = table, .image = image };

	reader.layer.error = go_table_for_each(image->elf, add_function, &reader);
	return unwind_layer_fill_gaps(&reader.layer, UNWIND_FROM_GO);
}
