/* Forms of call frame information that the system's libraries may not have, and damaged ones. */
#include <criterion/criterion.h>
#include <dwarf.h>

#include "base/buffer.h"
#include "tests/unit/small_elf.h"

#define FUNCTION_SIZE 64
#define RA_COLUMN 16
#define SP UNWIND_REG_SP
#define FP UNWIND_REG_FP
#define BYTES(...) (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ })

static struct buffer section;
static struct unwind_table table;

static void append_number(uint64_t number, size_t size)
{
	buffer_append(&section, &number, size);
}

/* A .debug_frame of version 4, whose CIE says that the CFA is SP + 8, with the address below it. */
static void start_section(void)
{
	static const uint8_t cie[] = {
		4, 0, 8, 0, 1, 0x78, RA_COLUMN, DW_CFA_def_cfa, SP, 8, DW_CFA_offset | RA_COLUMN, 1
	};

	append_number(sizeof(cie) + 4, 4);
	append_number(UINT32_MAX, 4);
	buffer_append(&section, cie, sizeof(cie));
}

static void free_all(void)
{
	buffer_free(&section);
	unwind_table_free(&table);
}

TestSuite(cfi, .init = start_section, .fini = free_all);

static void add_fde(uint64_t start, const uint8_t *program, size_t size)
{
	append_number(size + 20, 4);
	append_number(0, 4);
	append_number(start, 8);
	append_number(FUNCTION_SIZE, 8);
	buffer_append(&section, program, size);
}

static void build(void)
{
	static const char code[4 * FUNCTION_SIZE];

	small_elf_build_table(&table, (struct small_elf){ .code = code,
							  .code_size = sizeof(code),
							  .data = section.data,
							  .data_size = section.size,
							  .data_name = ".debug_frame" });
}

static const struct unwind_rule *at(uint64_t offset)
{
	return unwind_table_find(&table, SMALL_ELF_CODE + offset);
}

Test(cfi, restores_a_remembered_state)
{
	add_fde(SMALL_ELF_CODE,
		BYTES(DW_CFA_def_cfa_offset, 32, DW_CFA_offset | FP, 2, DW_CFA_remember_state,
		      DW_CFA_advance_loc | 4, DW_CFA_def_cfa_offset, 8, DW_CFA_restore | FP,
		      DW_CFA_advance_loc1, 4, DW_CFA_restore_state));
	build();
	cr_assert(at(3)->cfa_offset == 32 && at(3)->fp_offset == -16);
	cr_assert(at(4)->cfa_offset == 8 && at(4)->fp_place == UNWIND_SAME);
	cr_assert_eq(at(8), at(0));
	cr_assert_eq(at(FUNCTION_SIZE)->kind, UNWIND_NONE);
	cr_assert_eq(table.sources, UNWIND_FROM_DEBUG_FRAME);
}

Test(cfi, sorts_functions_and_merges_equal_neighbours)
{
	add_fde(SMALL_ELF_CODE + FUNCTION_SIZE, BYTES(DW_CFA_nop));
	add_fde(SMALL_ELF_CODE, BYTES(DW_CFA_advance_loc | 4, DW_CFA_offset | 12, 3));
	build();
	cr_assert_eq(table.rows.count, 2);
	cr_assert_eq(table.entries.count, 2);
}

Test(cfi, ignores_discarded_functions)
{
	add_fde(0, BYTES(DW_CFA_nop));
	build();
	cr_assert(!table.rows.count && !table.damaged);
}

Test(cfi, reads_a_realigned_frame)
{
	add_fde(SMALL_ELF_CODE, BYTES(DW_CFA_def_cfa_expression, 3, DW_OP_breg0 + FP, 0x78,
				      DW_OP_deref, DW_CFA_expression, FP, 2, DW_OP_breg0 + FP, 0));
	build();
	cr_assert(at(0)->kind == UNWIND_DEREF && at(0)->cfa_reg == FP && at(0)->cfa_offset == -8);
	cr_assert(at(0)->fp_place == UNWIND_AT_FP && at(0)->fp_offset == 0);
}

Test(cfi, reads_an_indexed_frame)
{
	add_fde(SMALL_ELF_CODE,
		BYTES(DW_CFA_def_cfa_expression, 10, DW_OP_breg0 + SP, 8, DW_OP_breg9, 0,
		      DW_OP_lit8, DW_OP_mul, DW_OP_plus, DW_OP_deref, DW_OP_plus_uconst, 48));
	build();
	cr_assert(at(0)->kind == UNWIND_DEREF && at(0)->flags == UNWIND_INDEXED);
	cr_assert(at(0)->cfa_offset == 8 && at(0)->index_reg == 9 && at(0)->cfa_addend == 48);
}

Test(cfi, reads_the_plt_expression)
{
	add_fde(SMALL_ELF_CODE, BYTES(DW_CFA_def_cfa_expression, 11, DW_OP_breg0 + SP, 8,
				      DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and, DW_OP_lit11,
				      DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus));
	build();
	cr_assert(at(0)->kind == UNWIND_PLT && at(0)->cfa_offset == 8 && at(0)->cfa_addend == 11);
}

Test(cfi, does_not_guess_at_an_unknown_expression)
{
	add_fde(SMALL_ELF_CODE,
		BYTES(DW_CFA_def_cfa_expression, 4, DW_OP_breg0 + SP, 8, DW_OP_deref, DW_OP_deref));
	build();
	cr_assert_eq(at(0)->kind, UNWIND_UNSUPPORTED);
}

Test(cfi, follows_the_return_address_to_a_register_and_to_nowhere)
{
	add_fde(SMALL_ELF_CODE, BYTES(DW_CFA_register, RA_COLUMN, 5, DW_CFA_advance_loc | 4,
				      DW_CFA_undefined, RA_COLUMN));
	build();
	cr_assert(at(0)->ra_place == UNWIND_IN_REG && at(0)->ra_offset == 5);
	cr_assert_eq(at(4)->kind, UNWIND_ROOT);
}

Test(cfi, a_damaged_function_costs_only_its_own_rest)
{
	add_fde(SMALL_ELF_CODE, BYTES(DW_CFA_advance_loc | 4, DW_CFA_restore_state));
	add_fde(SMALL_ELF_CODE + FUNCTION_SIZE, BYTES(DW_CFA_nop));
	append_number(1000, 4);
	build();
	cr_assert_eq(at(3)->kind, UNWIND_OFFSET);
	cr_assert_eq(at(4)->kind, UNWIND_UNSUPPORTED);
	cr_assert_eq(at(FUNCTION_SIZE)->kind, UNWIND_OFFSET);
	cr_assert_eq(table.damaged, 2);
}
