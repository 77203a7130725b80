#include "binary/unwind/cfi_program.h"

#include <dwarf.h>

#include "base/macros.h"
#include "binary/unwind/cfi_expression.h"

#define MOST_REMEMBERED 16
#define OPCODE_MASK 0xc0
#define OPERAND_MASK 0x3f
/* Where the kernel's signal frame has the stack pointer, on x86-64. */
#define SIGNAL_FRAME_SP 160
#define PLT_PUSHED_BYTES 16

struct machine {
	const struct cfi_cie *cie;
	struct reader program;
	uint64_t location;
	struct cfi_state state;
	struct cfi_state remembered[MOST_REMEMBERED];
	size_t depth;
};

static uint64_t read_number(struct reader *reader, uint8_t format)
{
	switch (format) {
	case DW_EH_PE_sdata4:
		return (int32_t)reader_u32(reader);
	case DW_EH_PE_udata4:
		return reader_u32(reader);
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return reader_u64(reader);
	case DW_EH_PE_sdata2:
		return (int16_t)reader_u16(reader);
	case DW_EH_PE_udata2:
		return reader_u16(reader);
	case DW_EH_PE_uleb128:
		return reader_uleb(reader);
	case DW_EH_PE_sleb128:
		return reader_sleb(reader);
	default:
		reader->failed = true;
		return 0;
	}
}

uint64_t cfi_read_pointer(struct reader *reader, uint8_t encoding, uint64_t origin)
{
	uint64_t place = origin + reader->position;
	uint64_t value = read_number(reader, encoding & CFI_POINTER_FORMAT);
	uint8_t relation = encoding & ~CFI_POINTER_FORMAT;

	if (relation == DW_EH_PE_pcrel)
		return place + value;
	if (relation != DW_EH_PE_absptr)
		reader->failed = true;
	return value;
}

static void set_place(struct machine *machine, uint64_t column, uint8_t place, int64_t offset)
{
	struct cfi_state *state = &machine->state;

	if (offset != (int32_t)offset ||
	    (place == UNWIND_IN_REG && (uint64_t)offset >= UNWIND_REG_COUNT)) {
		place = UNWIND_LOST;
		offset = 0;
	}
	if (column == machine->cie->return_column) {
		state->rule.ra_place = place;
		state->rule.ra_offset = (int32_t)offset;
		state->is_root = false;
	} else if (column == UNWIND_REG_FP) {
		state->rule.fp_place = place;
		state->rule.fp_offset = (int32_t)offset;
	} else if (column == UNWIND_REG_BX) {
		state->rule.bx_place = place;
		state->rule.bx_offset = (int32_t)offset;
	} else if (column == UNWIND_REG_SP) {
		state->is_sp_elsewhere = place != UNWIND_SAME;
	}
}

static void restore(struct machine *machine, uint64_t column)
{
	const struct cfi_state *initial = &machine->cie->initial;

	if (column == machine->cie->return_column) {
		set_place(machine, column, initial->rule.ra_place, initial->rule.ra_offset);
		machine->state.is_root = initial->is_root;
	} else if (column == UNWIND_REG_FP) {
		set_place(machine, column, initial->rule.fp_place, initial->rule.fp_offset);
	} else if (column == UNWIND_REG_BX) {
		set_place(machine, column, initial->rule.bx_place, initial->rule.bx_offset);
	} else if (column == UNWIND_REG_SP) {
		machine->state.is_sp_elsewhere = initial->is_sp_elsewhere;
	}
}

static int64_t read_factored(struct machine *machine, bool is_signed)
{
	return (int64_t)(reader_leb(&machine->program, is_signed) * machine->cie->data_factor);
}

static struct reader read_block(struct machine *machine)
{
	return reader_slice(&machine->program, reader_uleb(&machine->program));
}

/* The instructions whose first operand is the register that they describe. */
static void describe_register(struct machine *machine, uint8_t opcode)
{
	uint64_t column = reader_uleb(&machine->program);
	uint8_t place = UNWIND_LOST;
	int64_t offset = 0;

	switch (opcode) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		place = UNWIND_AT_CFA;
		offset = read_factored(machine, opcode == DW_CFA_offset_extended_sf);
		break;
	case DW_CFA_GNU_negative_offset_extended:
		place = UNWIND_AT_CFA;
		offset = (int64_t)(0 - (uint64_t)read_factored(machine, false));
		break;
	case DW_CFA_restore_extended:
		restore(machine, column);
		return;
	case DW_CFA_same_value:
		place = UNWIND_SAME;
		break;
	case DW_CFA_register:
		place = UNWIND_IN_REG;
		offset = (int64_t)reader_uleb(&machine->program);
		break;
	case DW_CFA_expression:
		place = cfi_expression_place(read_block(machine), &offset);
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		if (!read_factored(machine, opcode == DW_CFA_val_offset_sf) &&
		    column == UNWIND_REG_SP)
			place = UNWIND_SAME;
		break;
	case DW_CFA_val_expression:
		read_block(machine);
		break;
	default:
		break;
	}
	set_place(machine, column, place, offset);
	if (opcode == DW_CFA_undefined && column == machine->cie->return_column)
		machine->state.is_root = true;
}

/* Assembly returns from an expression to a register this way, and means the offset from before. */
static void set_cfa_register(struct machine *machine)
{
	uint64_t number = reader_uleb(&machine->program);

	machine->state.rule.kind = UNWIND_OFFSET;
	machine->state.rule.cfa_reg = MIN(number, UNWIND_REG_COUNT);
}

static void set_cfa_offset(struct machine *machine, bool is_factored)
{
	int64_t offset = is_factored ? read_factored(machine, true) :
				       (int64_t)reader_uleb(&machine->program);

	machine->state.plain_offset = offset;
}

static void set_location(struct machine *machine)
{
	const struct cfi_cie *cie = machine->cie;

	machine->location =
		cfi_read_pointer(&machine->program, cie->encoding, cie->section_address);
}

static void advance(struct machine *machine, uint64_t delta)
{
	machine->location += delta * machine->cie->code_factor;
}

static void execute_extended(struct machine *machine, uint8_t opcode)
{
	struct reader *program = &machine->program;

	switch (opcode) {
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state: /* the walk strips every return address */
		break;
	case DW_CFA_set_loc:
		set_location(machine);
		break;
	case DW_CFA_advance_loc1:
		advance(machine, reader_u8(program));
		break;
	case DW_CFA_advance_loc2:
		advance(machine, reader_u16(program));
		break;
	case DW_CFA_advance_loc4:
		advance(machine, reader_u32(program));
		break;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
		set_cfa_register(machine);
		set_cfa_offset(machine, opcode == DW_CFA_def_cfa_sf);
		break;
	case DW_CFA_def_cfa_register:
		set_cfa_register(machine);
		break;
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		set_cfa_offset(machine, opcode == DW_CFA_def_cfa_offset_sf);
		break;
	case DW_CFA_def_cfa_expression:
		cfi_expression_cfa(read_block(machine), &machine->state.rule);
		break;
	case DW_CFA_remember_state:
		if (machine->depth == MOST_REMEMBERED)
			program->failed = true;
		else
			machine->remembered[machine->depth++] = machine->state;
		break;
	case DW_CFA_restore_state:
		if (!machine->depth)
			program->failed = true;
		else
			machine->state = machine->remembered[--machine->depth];
		break;
	case DW_CFA_GNU_args_size:
		reader_uleb(program);
		break;
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
	case DW_CFA_GNU_negative_offset_extended:
	case DW_CFA_restore_extended:
	case DW_CFA_undefined:
	case DW_CFA_same_value:
	case DW_CFA_register:
	case DW_CFA_expression:
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
	case DW_CFA_val_expression:
		describe_register(machine, opcode);
		break;
	default:
		program->failed = true;
	}
}

/* Executes instructions until the location changes. False at the program's end. */
static bool run_to_next_row(struct machine *machine)
{
	uint64_t location = machine->location;

	while (reader_left(&machine->program)) {
		uint8_t opcode = reader_u8(&machine->program), operand = opcode & OPERAND_MASK;

		if ((opcode & OPCODE_MASK) == DW_CFA_advance_loc)
			advance(machine, operand);
		else if ((opcode & OPCODE_MASK) == DW_CFA_offset)
			set_place(machine, operand, UNWIND_AT_CFA, read_factored(machine, false));
		else if ((opcode & OPCODE_MASK) == DW_CFA_restore)
			restore(machine, operand);
		else
			execute_extended(machine, opcode);
		if (machine->location != location)
			return true;
	}
	return false;
}

static bool is_kernel_signal_frame(const struct unwind_rule *rule)
{
	return rule->kind == UNWIND_DEREF && rule->cfa_reg == UNWIND_REG_SP &&
	       rule->cfa_offset == SIGNAL_FRAME_SP && !rule->cfa_addend;
}

/* An unchanged return address is in the register that the CIE names, if it names a real one. */
static bool place_return_address(const struct cfi_cie *cie, struct unwind_rule *rule)
{
	if (rule->ra_place != UNWIND_SAME)
		return rule->ra_place != UNWIND_LOST;
#ifdef UNWIND_ARM64
	if (cie->return_column == UNWIND_REG_LR)
		return true;
#endif
	rule->ra_place = UNWIND_IN_REG;
	rule->ra_offset = (int32_t)cie->return_column;
	return cie->return_column < UNWIND_REG_COUNT;
}

static struct unwind_rule rule_of(const struct cfi_cie *cie, const struct cfi_state *state)
{
	const struct unwind_rule unsupported = { .kind = UNWIND_UNSUPPORTED };
	struct unwind_rule rule = state->rule;

	if (state->is_root)
		return (struct unwind_rule){ .kind = UNWIND_ROOT };
	if (cie->is_signal_frame && is_kernel_signal_frame(&rule))
		return (struct unwind_rule){ .kind = UNWIND_SIGNAL };
	if (rule.kind == UNWIND_OFFSET) {
		rule.cfa_offset = (int32_t)state->plain_offset;
		rule.flags = rule.index_reg = rule.cfa_addend = 0;
		if (rule.cfa_offset != state->plain_offset)
			return unsupported;
	}
	if (rule.kind == UNWIND_UNSUPPORTED || rule.cfa_reg >= UNWIND_REG_COUNT ||
	    state->is_sp_elsewhere || !place_return_address(cie, &rule))
		return unsupported;
	if (cie->is_signal_frame)
		rule.flags |= UNWIND_CALLER_INTERRUPTED;
	return rule;
}

bool cfi_program_start(struct cfi_cie *cie, struct reader program)
{
	struct machine machine = { .cie = cie, .program = program };

	machine.state.rule.kind = UNWIND_UNSUPPORTED;
	if (run_to_next_row(&machine) || machine.program.failed)
		return false;
	cie->initial = machine.state;
	return true;
}

/*
 * On arm64, the CFI of glibc's lazy binding leaves out the two words that the PLT has pushed. It
 * gives that away by starting with a link register that is saved above the CFA.
 */
static bool is_lazy_binding(struct reader program __attribute__((unused)))
{
#ifdef UNWIND_ARM64
	uint8_t opcode = reader_u8(&program);

	if ((opcode & OPCODE_MASK) == DW_CFA_advance_loc)
		opcode = reader_u8(&program);
	return opcode == DW_CFA_offset_extended_sf && reader_uleb(&program) == UNWIND_REG_LR &&
	       reader_sleb(&program) == -1;
#else
	return false;
#endif
}

static void add_pushed_words(struct unwind_rule *rule)
{
	if (rule->kind != UNWIND_OFFSET || rule->cfa_offset > INT32_MAX - PLT_PUSHED_BYTES)
		return;
	rule->cfa_offset += PLT_PUSHED_BYTES;
	if (rule->ra_place == UNWIND_AT_CFA && rule->ra_offset > 0)
		rule->ra_offset -= PLT_PUSHED_BYTES;
}

bool cfi_program_run(const struct cfi_cie *cie, struct reader program, uint64_t start, uint64_t end,
		     struct unwind_layer *layer)
{
	struct machine machine; /* not zeroed: the stack of states is large */
	bool lacks_pushed_words = is_lazy_binding(program);

	machine.cie = cie;
	machine.program = program;
	machine.location = start;
	machine.state = cie->initial;
	machine.depth = 0;
	while (start < end) {
		uint64_t next = run_to_next_row(&machine) ? MIN(machine.location, end) : end;
		struct unwind_rule rule = { .kind = UNWIND_UNSUPPORTED };

		if (machine.program.failed || next < start) {
			unwind_layer_add(layer, start, end, &rule);
			return false;
		}
		rule = rule_of(cie, &machine.state);
		if (lacks_pushed_words)
			add_pushed_words(&rule);
		unwind_layer_add(layer, start, next, &rule);
		start = next;
	}
	return true;
}
