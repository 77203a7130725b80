#include "binary/unwind/frame_state.h"

#define STACK_ALIGNMENT 16
#define LARGEST_HEIGHT (1 << 30)

#ifdef UNWIND_X86_64
#define RA_HOME INSTRUCTION_NO_REG
#else
#define RA_HOME UNWIND_REG_LR
#endif

static const uint8_t homes[FRAME_VALUES] = { RA_HOME, UNWIND_REG_FP, UNWIND_REG_BX };

struct frame_state frame_state_at_entry(void)
{
	return (struct frame_state){
		.sp_height = FRAME_ENTRY_HEIGHT,
		.fp_height = FRAME_UNKNOWN,
		.copy_height = FRAME_UNKNOWN,
		.spill_height = FRAME_UNKNOWN,
		.spill_from_sp = FRAME_UNKNOWN,
		.spill_from_fp = FRAME_UNKNOWN,
		.slots = { [FRAME_RA] = FRAME_ENTRY_HEIGHT },
		.holders = { homes[FRAME_RA], homes[FRAME_FP], homes[FRAME_BX] },
	};
}

static int32_t subtract(int32_t height, int32_t offset)
{
	int64_t result = (int64_t)height - offset;

	if (height == FRAME_UNKNOWN || result > LARGEST_HEIGHT || result < -LARGEST_HEIGHT)
		return FRAME_UNKNOWN;
	return (int32_t)result;
}

static int32_t height_of(const struct frame_state *state, uint8_t reg)
{
	if (reg == UNWIND_REG_SP)
		return state->sp_height;
	if (reg == UNWIND_REG_FP)
		return state->fp_height;
	return reg == state->copy_reg ? state->copy_height : FRAME_UNKNOWN;
}

static int32_t spill_from(const struct frame_state *state, uint8_t reg)
{
	if (reg == UNWIND_REG_SP)
		return state->spill_from_sp;
	return reg == UNWIND_REG_FP ? state->spill_from_fp : FRAME_UNKNOWN;
}

static bool has_spill(const struct frame_state *state)
{
	return state->spill_from_sp != FRAME_UNKNOWN || state->spill_from_fp != FRAME_UNKNOWN;
}

static void forget_spill(struct frame_state *state)
{
	state->spill_height = state->spill_from_sp = state->spill_from_fp = FRAME_UNKNOWN;
}

/* Slots that the stack pointer rises above are free again. Those in the red zone stay. */
static void move_sp(struct frame_state *state, int32_t height)
{
	for (int value = 0; height != FRAME_UNKNOWN && value < FRAME_VALUES; value++)
		if (state->slots[value] > height &&
		    (state->sp_height == FRAME_UNKNOWN || state->slots[value] <= state->sp_height))
			state->slots[value] = 0;
	state->sp_height = height;
	state->spill_from_sp = FRAME_UNKNOWN;
	if (height != FRAME_UNKNOWN)
		forget_spill(state);
}

static void write_register(struct frame_state *state, uint8_t reg, int32_t height)
{
	for (int value = 0; value < FRAME_VALUES; value++)
		if (state->holders[value] == reg)
			state->holders[value] = INSTRUCTION_NO_REG;
	if (reg == UNWIND_REG_SP) {
		move_sp(state, height);
	} else if (reg == UNWIND_REG_FP) {
		state->fp_height = height;
		state->spill_from_fp = FRAME_UNKNOWN;
	} else if (reg == state->copy_reg ||
		   (height != FRAME_UNKNOWN &&
		    (state->sp_height != FRAME_UNKNOWN || state->copy_height == FRAME_UNKNOWN))) {
		/* Once the stack pointer is unknown, the copy is the way back, and is kept. */
		state->copy_height = height;
		state->copy_reg = height == FRAME_UNKNOWN ? 0 : reg;
	}
}

static void apply_set(struct frame_state *state, const struct effect *effect)
{
	int32_t spill = subtract(spill_from(state, effect->base), effect->offset);

	write_register(state, effect->reg,
		       subtract(height_of(state, effect->base), effect->offset));
	if (effect->reg == UNWIND_REG_SP && spill >= 0)
		state->spill_from_sp = spill;
	if (effect->reg == UNWIND_REG_FP)
		state->spill_from_fp = spill;
}

static bool is_at_spill(const struct frame_state *state, const struct effect *effect)
{
	return effect->offset != FRAME_UNKNOWN && effect->offset == spill_from(state, effect->base);
}

static void apply_load(struct frame_state *state, const struct effect *effect)
{
	int32_t slot = subtract(height_of(state, effect->base), effect->offset);

	write_register(state, effect->reg,
		       is_at_spill(state, effect) ? state->spill_height : FRAME_UNKNOWN);
	for (int value = 0; value < FRAME_VALUES; value++)
		if (slot && slot == state->slots[value] &&
		    (effect->reg == homes[value] || state->holders[value] == INSTRUCTION_NO_REG))
			state->holders[value] = effect->reg;
}

static void apply_store(struct frame_state *state, const struct effect *effect)
{
	int32_t slot = subtract(height_of(state, effect->base), effect->offset);
	int32_t stored = height_of(state, effect->reg);

	if (is_at_spill(state, effect))
		forget_spill(state);
	if (effect->base == UNWIND_REG_SP && state->sp_height == FRAME_UNKNOWN &&
	    stored != FRAME_UNKNOWN && !has_spill(state)) {
		state->spill_height = stored;
		state->spill_from_sp = effect->offset;
	}
	for (int value = 0; slot > 0 && value < FRAME_VALUES; value++) {
		if (effect->reg != INSTRUCTION_NO_REG && state->holders[value] == effect->reg)
			state->slots[value] = state->slots[value] ? state->slots[value] : slot;
		else if (state->slots[value] == slot)
			state->slots[value] = 0;
	}
}

/* Assembly that has no other way back than a scratch register calls only what leaves that alone. */
static uint32_t clobbers_of(const struct frame_state *state, const struct instruction *instruction)
{
	if (instruction->flow == FLOW_CALL && state->sp_height == FRAME_UNKNOWN &&
	    state->fp_height == FRAME_UNKNOWN && !has_spill(state) &&
	    state->copy_height != FRAME_UNKNOWN)
		return instruction->clobbers & ~(1U << state->copy_reg);
	return instruction->clobbers;
}

void frame_state_step(struct frame_state *state, const struct instruction *instruction)
{
	for (int i = 0; i < instruction->effect_count; i++) {
		const struct effect *effect = &instruction->effects[i];

		if (effect->kind == EFFECT_SET)
			apply_set(state, effect);
		else if (effect->kind == EFFECT_LOAD)
			apply_load(state, effect);
		else if (effect->kind == EFFECT_STORE)
			apply_store(state, effect);
		else
			write_register(state, effect->reg, FRAME_UNKNOWN);
	}
	for (uint32_t left = clobbers_of(state, instruction); left; left &= left - 1)
		write_register(state, __builtin_ctz(left), FRAME_UNKNOWN);
}

static bool knows_cfa(const struct frame_state *state)
{
	return state->sp_height != FRAME_UNKNOWN || state->fp_height != FRAME_UNKNOWN ||
	       state->copy_height != FRAME_UNKNOWN || has_spill(state);
}

static bool knows_return_address(const struct frame_state *state)
{
	return state->slots[FRAME_RA] || state->holders[FRAME_RA] != INSTRUCTION_NO_REG;
}

bool frame_state_meet(struct frame_state *state, const struct frame_state *other)
{
	struct frame_state met = *state;

	if (met.sp_height != other->sp_height)
		met.sp_height = FRAME_UNKNOWN;
	if (met.fp_height != other->fp_height)
		met.fp_height = FRAME_UNKNOWN;
	if (met.copy_height != other->copy_height || met.copy_reg != other->copy_reg) {
		met.copy_height = FRAME_UNKNOWN;
		met.copy_reg = 0;
	}
	if (met.spill_from_sp != other->spill_from_sp)
		met.spill_from_sp = FRAME_UNKNOWN;
	if (met.spill_from_fp != other->spill_from_fp)
		met.spill_from_fp = FRAME_UNKNOWN;
	if (met.spill_height != other->spill_height)
		forget_spill(&met);
	for (int value = 0; value < FRAME_VALUES; value++) {
		if (met.slots[value] != other->slots[value])
			met.slots[value] = 0;
		if (met.holders[value] != other->holders[value])
			met.holders[value] = INSTRUCTION_NO_REG;
	}
	if ((!knows_cfa(&met) && (knows_cfa(state) || knows_cfa(other))) ||
	    (!knows_return_address(&met) && knows_return_address(state)))
		return false;
	*state = met;
	return true;
}

bool frame_state_is_balanced(const struct frame_state *state)
{
#ifdef UNWIND_X86_64
	bool has_address = state->slots[FRAME_RA] == FRAME_ENTRY_HEIGHT;
#else
	bool has_address = state->holders[FRAME_RA] == RA_HOME;
#endif

	return has_address && state->sp_height == FRAME_ENTRY_HEIGHT;
}

bool frame_state_has_restored(const struct frame_state *state, const struct frame_state *earlier)
{
	for (int value = FRAME_FP; value < FRAME_VALUES; value++)
		if (earlier->slots[value] && state->holders[value] != homes[value])
			return false;
	return true;
}

bool frame_state_may_call(const struct frame_state *state)
{
	return state->slots[FRAME_RA] && knows_cfa(state) &&
	       (state->sp_height == FRAME_UNKNOWN ||
		(state->sp_height > 0 && state->sp_height % STACK_ALIGNMENT == 0));
}

bool frame_state_agrees(const struct frame_state *state, const struct unwind_rule *rule)
{
	if (!knows_return_address(state))
		return false;
	if (rule->kind == UNWIND_DEREF)
		return !rule->flags && has_spill(state) &&
		       rule->cfa_offset == spill_from(state, rule->cfa_reg) &&
		       rule->cfa_addend == state->spill_height;
	if ((rule->fp_place == UNWIND_AT_CFA && state->holders[FRAME_FP] != UNWIND_REG_FP &&
	     rule->fp_offset != -state->slots[FRAME_FP]) ||
	    (rule->bx_place == UNWIND_AT_CFA && state->holders[FRAME_BX] != UNWIND_REG_BX &&
	     rule->bx_offset != -state->slots[FRAME_BX]))
		return false;
	return (rule->kind == UNWIND_OFFSET || rule->kind == UNWIND_PLT) &&
	       height_of(state, rule->cfa_reg) == rule->cfa_offset;
}

static void set_offset_rule(struct unwind_rule *rule, uint8_t reg, int32_t height)
{
	rule->kind = UNWIND_OFFSET;
	rule->cfa_reg = reg;
	rule->cfa_offset = height;
}

/* A true frame pointer comes first: it holds for the whole body, which takes fewer rows. */
static void set_cfa(const struct frame_state *state, struct unwind_rule *rule)
{
	if (state->fp_height != FRAME_UNKNOWN &&
	    (state->sp_height == FRAME_UNKNOWN ||
	     (state->slots[FRAME_FP] && state->fp_height == state->slots[FRAME_FP]))) {
		set_offset_rule(rule, UNWIND_REG_FP, state->fp_height);
	} else if (state->sp_height != FRAME_UNKNOWN) {
		set_offset_rule(rule, UNWIND_REG_SP, state->sp_height);
	} else if (has_spill(state) && state->spill_height >= 0 &&
		   state->spill_height <= UINT8_MAX) {
		uint8_t base =
			state->spill_from_sp != FRAME_UNKNOWN ? UNWIND_REG_SP : UNWIND_REG_FP;

		set_offset_rule(rule, base, spill_from(state, base));
		rule->kind = UNWIND_DEREF;
		rule->cfa_addend = state->spill_height;
	} else if (state->copy_height != FRAME_UNKNOWN) {
		set_offset_rule(rule, state->copy_reg, state->copy_height);
	}
}

static uint8_t place_of(const struct frame_state *state, enum frame_value value, __s32 *offset)
{
	if (state->slots[value]) {
		*offset = -state->slots[value];
		return UNWIND_AT_CFA;
	}
	if (state->holders[value] == INSTRUCTION_NO_REG)
		return UNWIND_LOST;
	if (state->holders[value] == homes[value])
		return UNWIND_SAME;
	*offset = state->holders[value];
	return UNWIND_IN_REG;
}

struct unwind_rule frame_state_rule(const struct frame_state *state)
{
	struct unwind_rule rule = { .kind = UNWIND_NONE };

	if (knows_return_address(state))
		set_cfa(state, &rule);
	if (rule.kind != UNWIND_NONE) {
		rule.ra_place = place_of(state, FRAME_RA, &rule.ra_offset);
		rule.fp_place = place_of(state, FRAME_FP, &rule.fp_offset);
		rule.bx_place = place_of(state, FRAME_BX, &rule.bx_offset);
	}
	return rule;
}
