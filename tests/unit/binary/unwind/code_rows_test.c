#include "base/buffer.h"
#include "binary/unwind/cfi.h"
#include "binary/unwind/code_rows.h"
#include "binary/unwind/instruction.h"
#include "tests/unit/small_elf.h"
#include "tests/unit/system_library.h"

static void start_table(struct unwind_table *table, const struct code_image *image)
{
	const struct unwind_rule none = { 0 };
	uint32_t id;

	*table = (struct unwind_table){ .base = image->base };
	cr_assert_eq(intern_add(&table->rules, &none, sizeof(none), &id), 1);
}

/* A value can be in its register and on the stack at once, and so can two ways to the CFA hold. */
static bool contradicts(const struct unwind_rule *a, const struct unwind_rule *b)
{
	return a->kind == UNWIND_OFFSET && b->kind == UNWIND_OFFSET &&
	       ((a->cfa_reg == b->cfa_reg && a->cfa_offset != b->cfa_offset) ||
		(a->ra_place == b->ra_place && a->ra_offset != b->ra_offset) ||
		(a->fp_place == b->fp_place && a->fp_offset != b->fp_offset) ||
		(a->bx_place == b->bx_place && a->bx_offset != b->bx_offset));
}

/* The bound is not 0 because the CFI of a C library's assembly has mistakes of its own. */
Test(code_rows, finds_from_code_alone_what_the_cfi_of_a_library_says)
{
	size_t total = 0, derived = 0, wrong = 0;
	struct unwind_table truth, guess;
	struct system_library library;
	struct instruction instruction;

	system_library_open(&library, "libm.so.6");
	start_table(&truth, &library.image);
	start_table(&guess, &library.image);
	cr_assert_eq(cfi_read_eh_frame(&truth, &library.image), 0);
	cr_assert_eq(code_rows_derive(&guess, &library.image, NULL), 0);
	array_for_each(entry, &truth.entries) {
		for (uint64_t pc = truth.base + entry->start, end = pc + entry->size;
		     pc < end &&
		     instruction_decode(code_image_peek(&library.image, pc), pc, &instruction);
		     pc += instruction.size) {
			if (instruction.flow == FLOW_PADDING)
				continue;
			total++;
			derived += unwind_table_find(&guess, pc)->kind != UNWIND_NONE;
			wrong += contradicts(unwind_table_find(&guess, pc),
					     unwind_table_find(&truth, pc));
		}
	}
	cr_assert(total > 30000 && derived > total * 95 / 100, "%zu of %zu", derived, total);
	cr_assert_leq(wrong, total / 10000);
	unwind_table_free(&truth);
	unwind_table_free(&guess);
	system_library_close(&library);
}

#ifdef UNWIND_X86_64

static void describe(struct buffer *out, const struct unwind_rule *rule)
{
	static const char *const kinds[] = {
		[UNWIND_NONE] = "-", [UNWIND_ROOT] = "root", [UNWIND_SIGNAL] = "signal"
	};

	if (rule->kind == UNWIND_DEREF)
		buffer_printf(out, "[%d]+%d", rule->cfa_offset, rule->cfa_addend);
	else if (rule->kind != UNWIND_OFFSET)
		buffer_append_string(out, kinds[rule->kind]);
	else if (rule->cfa_reg != UNWIND_REG_SP)
		buffer_printf(out, "r%d+%d", rule->cfa_reg, rule->cfa_offset);
	else
		buffer_printf(out, "%d%s", rule->cfa_offset,
			      rule->flags != UNWIND_DERIVED ? "?" : "");
}

/* `expected` has a word for each instruction: mostly how far above SP the CFA is. */
static void expect_rules(const char *code, const char *end, uint64_t entry, const char *expected)
{
	struct instruction instruction;
	struct unwind_table table;
	struct buffer found = { 0 };

	small_elf_build_table(
		&table,
		(struct small_elf){ .code = code, .code_size = end - code, .entry = entry });
	for (const char *next = code; next < end; next += instruction.size) {
		cr_assert(instruction_decode(reader_of(next, end - next), 0, &instruction));
		buffer_append_string(&found, next == code ? "" : " ");
		describe(&found, unwind_table_find(&table, SMALL_ELF_CODE + (next - code)));
	}
	cr_assert_str_eq(found.data, expected, "found \"%s\"", found.data);
	buffer_free(&found);
	unwind_table_free(&table);
}

#define CODE_TEST(name, entry, text, expected)                               \
	ASSEMBLE(name##_code, text);                                         \
	Test(code_rows, name)                                                \
	{                                                                    \
		expect_rules(name##_code, name##_code_end, entry, expected); \
	}

/* clang-format off */
CODE_TEST(follows_pushes_and_calls, 0,
	  "push %rbx; sub $32, %rsp; call *%rax; add $32, %rsp; pop %rbx; ret",
	  "8 16 48 48 16 8")
CODE_TEST(uses_the_frame_pointer_across_alloca, 0,
	  "push %rbp; mov %rsp, %rbp; sub %rdi, %rsp; call *%rax; leave; ret",
	  "8 16 r6+16 r6+16 r6+16 8")
CODE_TEST(finds_the_old_stack_pointer_in_a_realigned_frame, 0,
	  "mov %rsp, %rax; and $-32, %rsp; sub $64, %rsp; mov %rax, 8(%rsp); xor %eax, %eax;"
	  "mov 8(%rsp), %rsp; ret",
	  "8 8 r0+8 r0+8 [8]+8 [8]+8 8")
CODE_TEST(says_nothing_if_paths_disagree, 0,
	  "jz 1f; push %rax; 1: inc %eax; ret",
	  "- - - -")
CODE_TEST(says_nothing_if_a_return_does_not_balance, 0,
	  "pop %rbx; pop %rbp; ret",
	  "- - -")
CODE_TEST(does_not_run_on_after_a_call_that_never_returns, 0,
	  "push %rax; call *%rax; nop; push %rbx; call *%rbx; pop %rbx; ret",
	  "8 16 - 8 16 16 8")
CODE_TEST(finds_the_cases_of_a_switch, 0,
	  "push %rbx; jmp *%rax; inc %eax; 1: pop %rbx; ret; dec %eax; jmp 1b; push %rbp; pop %rbp; ret",
	  "8 16 16 16 8 16 16 8 16 8")
CODE_TEST(follows_the_return_address_through_vfork, 0,
	  "push %rax; call 1f; pop %rcx; ret; 1: pop %rdx; mov $58, %eax; syscall; push %rdx; ret",
	  "8 16 16 8 8 0 0 0 8")
CODE_TEST(makes_the_entry_point_a_root_and_not_what_follows, SMALL_ELF_CODE,
	  "xor %ebp, %ebp; and $-16, %rsp; call 1f; 1: push %rbx; pop %rbx; ret",
	  "root root root 8 16 8")
CODE_TEST(makes_a_new_thread_a_root, 0,
	  "push %rax; call 2f; pop %rcx; ret; 2: mov $56, %eax; syscall; test %eax, %eax; jnz 1f;"
	  "pop %rdi; call *%r9; mov $60, %eax; syscall; 1: ret",
	  "8 16 16 8 8 8? 8? 8? root root root root 8")
CODE_TEST(does_not_make_the_child_of_a_fork_a_root, 0,
	  "mov $56, %eax; syscall; test %eax, %eax; jnz 1f; inc %ecx; 1: ret",
	  "8 8 8 8 8 8")
CODE_TEST(keeps_a_scratch_register_across_a_call_if_it_is_the_only_way_back, 0,
	  "mov %rsp, %rcx; and $-32, %rsp; call 1f; mov %rcx, %rsp; ret; 1: ret",
	  "8 8 r2+8 r2+8 8 8")
CODE_TEST(follows_a_function_that_ends_in_a_call_with_no_padding_after_it, SMALL_ELF_CODE,
	  "hlt; 1: push %rax; 2: call *%rax; jmp 2b; push %rbx; call 1b; inc %eax; call 1b; ret",
	  "root 8 16 16 8 16 16 16 8")
CODE_TEST(makes_the_trampoline_of_boosts_fibers_a_root, 0,
	  "1: ret; push %rbp; jmp *%rbx; xor %rdi, %rdi; call 1b",
	  "8 root root root root")
CODE_TEST(knows_where_signal_handlers_return, 0,
	  "ret; nop; mov $15, %rax; syscall",
	  "8 signal signal signal")
/* clang-format on */

/* OpenBLAS has 12 MB of assembly with no CFI. */
Test(code_rows, finds_a_function_beyond_the_code_that_fits_in_memory_at_once)
{
	static const uint8_t nop[] = { 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0 };
	static const uint8_t push_pop_ret[] = { 0x53, 0x5b, 0xc3 };
	const size_t padding = 450000 * sizeof(nop);
	uint8_t *code = malloc(padding + sizeof(push_pop_ret));
	struct unwind_table table;

	cr_assert_not_null(code);
	for (size_t i = 0; i < padding; i += sizeof(nop))
		memcpy(code + i, nop, sizeof(nop));
	memcpy(code + padding, push_pop_ret, sizeof(push_pop_ret));
	small_elf_build_table(
		&table,
		(struct small_elf){ .code = code, .code_size = padding + sizeof(push_pop_ret) });
	cr_assert_eq(unwind_table_find(&table, SMALL_ELF_CODE + padding + 1)->cfa_offset, 16);
	unwind_table_free(&table);
	free(code);
}

/* objdump counts some prefixes as instructions of their own, and decodes data as it can. */
Test(code_rows, measures_instructions_as_objdump_does)
{
	struct system_library library;
	size_t total = 0, wrong = 0;
	char line[512];
	FILE *output;

	system_library_open(&library, "libc.so.6");
	output = system_library_ask(&library, "objdump --disassemble --insn-width=15");
	while (fgets(line, sizeof(line), output)) {
		char *bytes = strstr(line, ":\t"), *text = bytes ? strchr(bytes + 2, '\t') : NULL;
		uint64_t address = strtoull(line, NULL, 16);
		struct instruction instruction;
		unsigned int size = 0;

		if (!text)
			continue;
		while (bytes + 2 + (size_t)3 * size < text && bytes[2 + 3 * size] != ' ')
			size++;
		total++;
		wrong += !instruction_decode(code_image_peek(&library.image, address), address,
					     &instruction) ||
			 instruction.size != size;
	}
	cr_assert_eq(pclose(output), 0);
	cr_assert(total > 100000 && wrong < total / 5000, "%zu of %zu", wrong, total);
	system_library_close(&library);
}

#endif
