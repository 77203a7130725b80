#include "binary/unwind/cfi_expression.h"

#include <dwarf.h>

#define X86_64_PC 16

/* Moves past the bytes if they come next. */
static bool accept(struct reader *expression, const uint8_t *bytes, size_t size)
{
	struct reader ahead = *expression;
	const void *found = reader_bytes(&ahead, size);

	if (!found || memcmp(found, bytes, size) != 0)
		return false;
	*expression = ahead;
	return true;
}

#define ACCEPT(expression, ...)                              \
	accept(expression, (const uint8_t[]){ __VA_ARGS__ }, \
	       sizeof((const uint8_t[]){ __VA_ARGS__ }))

static bool is_finished(const struct reader *expression)
{
	return !expression->failed && !reader_left(expression);
}

static bool accept_register(struct reader *expression, uint8_t *number, int32_t *offset)
{
	struct reader ahead = *expression;
	uint8_t found = reader_u8(&ahead) - DW_OP_breg0;
	int64_t value = reader_sleb(&ahead);

	if (ahead.failed || found >= UNWIND_REG_COUNT || value != (int32_t)value)
		return false;
	*number = found;
	*offset = (int32_t)value;
	*expression = ahead;
	return true;
}

/* After the register: + ((pc & 15) >= N) << 3. */
static bool match_plt(struct reader expression, struct unwind_rule *rule)
{
	if (rule->cfa_reg != UNWIND_REG_SP ||
	    !ACCEPT(&expression, DW_OP_breg0 + X86_64_PC, 0, DW_OP_lit15, DW_OP_and))
		return false;
	rule->cfa_addend = reader_u8(&expression) - DW_OP_lit0;
	return rule->cfa_addend < 16 &&
	       ACCEPT(&expression, DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus) &&
	       is_finished(&expression);
}

/* After the register: perhaps + 8 * index, then a load, then perhaps + N. */
static bool match_deref(struct reader expression, struct unwind_rule *rule)
{
	uint64_t addend = 0;
	int32_t offset;

	if (accept_register(&expression, &rule->index_reg, &offset)) {
		if (offset || !ACCEPT(&expression, DW_OP_lit8, DW_OP_mul, DW_OP_plus))
			return false;
		rule->flags = UNWIND_INDEXED;
	}
	if (!ACCEPT(&expression, DW_OP_deref))
		return false;
	if (ACCEPT(&expression, DW_OP_plus_uconst))
		addend = reader_uleb(&expression);
	rule->cfa_addend = addend;
	return addend <= UINT8_MAX && is_finished(&expression);
}

void cfi_expression_cfa(struct reader expression, struct unwind_rule *rule)
{
	rule->kind = UNWIND_UNSUPPORTED;
	rule->flags = rule->index_reg = rule->cfa_addend = 0;
	if (!accept_register(&expression, &rule->cfa_reg, &rule->cfa_offset))
		return;
	if (match_plt(expression, rule))
		rule->kind = UNWIND_PLT;
	else if (match_deref(expression, rule))
		rule->kind = UNWIND_DEREF;
}

enum unwind_place cfi_expression_place(struct reader expression, int64_t *offset)
{
	uint8_t number;
	int32_t found;

	*offset = 0;
	if (!accept_register(&expression, &number, &found) || !is_finished(&expression) ||
	    (number != UNWIND_REG_FP && number != UNWIND_REG_SP))
		return UNWIND_LOST;
	*offset = found;
	return number == UNWIND_REG_FP ? UNWIND_AT_FP : UNWIND_AT_SP;
}
