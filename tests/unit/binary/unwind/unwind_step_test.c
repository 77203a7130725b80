/* The step function that BPF runs: on stacks of this process, against libgcc, and on made-up ones.
 */
#include <criterion/criterion.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <search.h>
#include <signal.h>
#include <ucontext.h>
#include <unistd.h>

#include "base/macros.h"
#include "binary/unwind/unwind_table.h"
#include "resolve/stack/stack_copy.h"

#define MOST_FRAMES 128
#define MOST_FILES 8
#define COPIED_PAGES 32
#define STACK 0x10000
#define CALLER 0x400000
#define BIT(reg) (1U << (reg))

static struct {
	const struct link_map *map;
	struct unwind_table table;
} files[MOST_FILES];
static size_t walks, wrong_walks;
static struct stack_copy copy;

static void free_all(void)
{
	for (int i = 0; i < MOST_FILES; i++)
		unwind_table_free(&files[i].table);
	stack_copy_free(&copy);
}

TestSuite(unwind_step, .fini = free_all);

#ifdef UNWIND_X86_64

static const struct unwind_rule *rule_at(uint64_t address)
{
	struct link_map *map;
	Dl_info info;
	int i = 0;

	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	cr_assert(dladdr1((void *)address, &info, (void **)&map, RTLD_DL_LINKMAP));
	while (i + 1 < MOST_FILES && files[i].map && files[i].map != map)
		i++;
	if (!files[i].map) {
		int fd =
			open(map->l_name[0] ? map->l_name : "/proc/self/exe", O_RDONLY | O_CLOEXEC);
		Elf *elf = elf_begin(fd, ELF_C_READ, NULL);

		cr_assert_eq(unwind_table_build(&files[i].table, elf, NULL), 0);
		files[i].map = map;
		elf_end(elf);
		close(fd);
	}
	return unwind_table_find(&files[i].table, address - map->l_addr);
}

/* Through the kernel, which tells where the stack ends and which no sanitizer watches. */
static void capture_stack(uint64_t sp)
{
	int fd = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
	uint64_t address = sp & ~(SNAPSHOT_PAGE_SIZE - 1);
	static char page[SNAPSHOT_PAGE_SIZE];

	stack_copy_free(&copy);
	for (int i = 0; i < COPIED_PAGES && pread(fd, page, sizeof(page), (off_t)address) > 0;
	     i++) {
		wrong_walks += stack_copy_add(&copy, address, page) != 0;
		address += sizeof(page);
	}
	close(fd);
}

/* Both walks start in this handler, and so cross a signal frame. */
static void compare_walks(int signal __attribute__((unused)))
{
	struct unwind_state state = { .known = BIT(UNWIND_REG_SP) | BIT(UNWIND_REG_FP) |
					       BIT(UNWIND_REG_BX) };
	enum stack_end end = STACK_GOES_ON;
	void *expected[MOST_FRAMES];
	int count = backtrace(expected, MOST_FRAMES), depth = 0;
	ucontext_t here;

	getcontext(&here);
	state.pc = here.uc_mcontext.gregs[REG_RIP];
	state.regs[UNWIND_REG_SP] = here.uc_mcontext.gregs[REG_RSP];
	state.regs[UNWIND_REG_FP] = here.uc_mcontext.gregs[REG_RBP];
	state.regs[UNWIND_REG_BX] = here.uc_mcontext.gregs[REG_RBX];
	capture_stack(state.regs[UNWIND_REG_SP]);
	while (!(end = stack_copy_step(&copy, &state, rule_at(unwind_lookup_address(&state))))) {
		/* A sanitizer's wrapper of backtrace() adds a frame of its own. */
		if (!depth && count > 2 && (uint64_t)expected[1] != state.pc)
			depth++;
		if (++depth >= count || (uint64_t)expected[depth] != state.pc)
			break;
	}
	walks++;
	wrong_walks += end != STACK_COMPLETE || depth != count - 1;
}

static int compare_numbers(const void *key, const void *item)
{
	char realigned[64] __attribute__((aligned(64)));
	char *variable = __builtin_alloca(*(const int *)item);

	__asm__ volatile("" : : "r"(realigned), "r"(variable) : "memory");
	return *(const int *)key != *(const int *)item;
}

/* With the trap flag set, a signal follows each instruction. Naked, as its rows count from SP. */
static __attribute__((naked, noinline)) void toggle_trap_flag(void)
{
	__asm__("pushfq; .cfi_adjust_cfa_offset 8; xorq $0x100, (%rsp);"
		"popfq; .cfi_adjust_cfa_offset -8; ret");
}

Test(unwind_step, agrees_with_libgcc_at_every_instruction)
{
	const int numbers[] = { 16, 200, 40 }, key = 40;
	size_t count = 3;
	const void *found;
	double parsed;

	elf_version(EV_CURRENT);
	cr_assert_neq(signal(SIGTRAP, compare_walks), SIG_ERR);
	cr_assert_eq(raise(SIGTRAP), 0); /* loads libgcc and the tables */
	toggle_trap_flag();
	found = lfind(&key, numbers, &count, sizeof(key), compare_numbers);
	parsed = strtod("1.5e3", NULL);
	toggle_trap_flag();
	cr_assert(found == &numbers[2] && parsed > 1499);
	cr_assert(walks > 300 && !wrong_walks, "%zu of %zu differ", wrong_walks, walks);
}

#endif

/* A stack whose word N holds CALLER + N, but for word 1, which points at word 8. */
static struct unwind_state made_up_state(uint64_t pc)
{
	struct unwind_state state = { .pc = pc, .known = UINT32_MAX, .exact = true };
	uint64_t words[SNAPSHOT_PAGE_SIZE / 8];

	for (size_t i = 0; i < SNAPSHOT_PAGE_SIZE / 8; i++)
		words[i] = i == 1 ? STACK + 64 : CALLER + i;
	stack_copy_free(&copy);
	cr_assert_eq(stack_copy_add(&copy, STACK, words), 0);
	state.regs[UNWIND_REG_SP] = STACK;
	return state;
}

static struct unwind_rule rule_of(enum unwind_kind kind, int32_t offset, uint8_t addend)
{
	return (struct unwind_rule){ .kind = kind,
				     .cfa_reg = UNWIND_REG_SP,
				     .cfa_offset = offset,
				     .cfa_addend = addend,
				     .ra_place = UNWIND_AT_CFA,
				     .ra_offset = -8 };
}

Test(unwind_step, a_plt_stub_has_pushed_a_word_near_its_end)
{
	struct unwind_rule rule = rule_of(UNWIND_PLT, 24, 11);

	for (uint64_t offset = 10; offset <= 11; offset++) {
		struct unwind_state state = made_up_state(0x5000 + offset);

		cr_assert_eq(stack_copy_step(&copy, &state, &rule), STACK_GOES_ON);
		cr_assert_eq(state.pc, CALLER + offset - 8);
	}
}

Test(unwind_step, an_indexed_frame_needs_its_register)
{
	struct unwind_rule rule = rule_of(UNWIND_DEREF, 0, 16);
	struct unwind_state state = made_up_state(0x5000);

	rule.flags = UNWIND_INDEXED;
	rule.index_reg = 9;
	state.regs[9] = 1;
	state.exact = false;
	cr_assert_eq(stack_copy_step(&copy, &state, &rule), STACK_GOES_ON);
	cr_assert_eq(state.pc, CALLER + 9);
	cr_assert_eq(stack_copy_step(&copy, &state, &rule), STACK_UNSUPPORTED_RULE);
}

Test(unwind_step, after_clone_the_child_is_a_root_and_the_parent_is_not)
{
	struct unwind_rule rule = rule_of(UNWIND_OFFSET, 8, 0);
	struct unwind_state state = made_up_state(0x5000);

	rule.flags = UNWIND_ROOT_IN_CHILD;
	cr_assert_eq(stack_copy_step(&copy, &state, &rule), STACK_COMPLETE);
	state.regs[UNWIND_REG_RESULT] = 812;
	cr_assert_eq(stack_copy_step(&copy, &state, &rule), STACK_GOES_ON);
}

Test(unwind_step, a_frame_pointer_leads_to_another_stack_only_where_a_rule_says_so)
{
	struct unwind_state state = made_up_state(0x5000);

	state.regs[UNWIND_REG_SP] = STACK + 0x100000;
	state.regs[UNWIND_REG_FP] = STACK + 32;
	cr_assert_eq(stack_copy_step(&copy, &state, &(struct unwind_rule){ 0 }), STACK_NO_ROWS);
	cr_assert_eq(stack_copy_step(&copy, &state, &(struct unwind_rule){ .kind = UNWIND_SWITCH }),
		     STACK_GOES_ON);
	cr_assert_eq(state.pc, CALLER + 5);
}

Test(unwind_step, a_frame_pointer_of_zero_proves_no_root)
{
	struct unwind_state state = made_up_state(0x5000);

	cr_assert_eq(stack_copy_step(&copy, &state, &(struct unwind_rule){ 0 }), STACK_NO_ROWS);
}

static enum stack_end step_to_zero(int32_t frame_size, uint8_t flags)
{
	struct unwind_rule rule = rule_of(UNWIND_OFFSET, frame_size, 0);
	struct unwind_state state = made_up_state(0x5000);

	copy.pages.items[0]->words[frame_size / 8 - 1] = 0;
	state.regs[UNWIND_REG_FP] = 1;
	rule.flags = flags;
	return stack_copy_step(&copy, &state, &rule);
}

Test(unwind_step, a_return_address_of_zero_is_a_root_only_in_an_aligned_frame_that_never_returns)
{
	cr_assert_eq(step_to_zero(32, UNWIND_NEVER_RETURNS), STACK_COMPLETE);
	cr_assert_eq(step_to_zero(24, UNWIND_NEVER_RETURNS), STACK_NOT_CODE);
	cr_assert_eq(step_to_zero(32, 0), STACK_NOT_CODE);
}

Test(unwind_step, a_signature_is_stripped_however_many_bits_an_address_has)
{
	static const int widths[] = { 36, 39, 42, 47, 48, 52 };

	for (size_t i = 0; i < ARRAY_SIZE(widths); i++) {
		struct unwind_rule rule = rule_of(UNWIND_OFFSET, 8, 0);
		struct unwind_state state = made_up_state(0x5000);
		uint64_t caller = 1ULL << (widths[i] - 1) | CALLER;

		state.signature_bits = 64 - widths[i];
		copy.pages.items[0]->words[0] = caller | ((1ULL << 55) - (1ULL << widths[i]));
		cr_assert_eq(stack_copy_step(&copy, &state, &rule), STACK_GOES_ON);
		cr_assert_eq(state.pc, caller, "%d bits", widths[i]);
	}
}

Test(unwind_step, copies_share_the_pages_that_are_equal_and_no_others)
{
	static const uint64_t zeros[SNAPSHOT_PAGE_SIZE / 8];
	struct unwind_rule rule = rule_of(UNWIND_OFFSET, 24, 0);
	struct unwind_state state = made_up_state(0x5000);
	struct stack_copy earlier = { 0 };

	cr_assert_eq(stack_copy_add(&earlier, STACK, zeros), 0);
	cr_assert_eq(stack_copy_add(&earlier, STACK + SNAPSHOT_PAGE_SIZE, zeros), 0);
	cr_assert_eq(stack_copy_add(&copy, STACK + SNAPSHOT_PAGE_SIZE, zeros), 0);
	cr_assert_eq(stack_copy_share(&copy, &earlier), 1);
	cr_assert_eq(stack_copy_free(&earlier), 1);
	cr_assert_eq(stack_copy_step(&copy, &state, &rule), STACK_GOES_ON);
	cr_assert_eq(state.pc, CALLER + 2);
	cr_assert_eq(stack_copy_free(&copy), 2);
}

Test(unwind_step, a_frame_beyond_the_copy_is_unreadable)
{
	struct unwind_rule rule = rule_of(UNWIND_OFFSET, 8192, 0);
	struct unwind_state state = made_up_state(0x5000);

	cr_assert_eq(stack_copy_step(&copy, &state, &rule), STACK_UNREADABLE);
}
