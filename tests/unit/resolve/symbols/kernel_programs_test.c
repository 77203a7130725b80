#include <criterion/criterion.h>

#include "resolve/symbols/kernel_programs.h"

static struct kernel_programs programs;

static void free_programs(void)
{
	kernel_programs_free(&programs);
}

TestSuite(kernel_programs, .fini = free_programs);

static const char *name_at(uint64_t address, uint64_t time)
{
	const struct kernel_program *program = kernel_programs_find(&programs, address, time);

	return program && program->name ? program->name : "";
}

Test(kernel_programs, a_reused_address_has_the_name_of_its_time)
{
	kernel_programs_note(&programs, 10, 0x1000, 0x100, "old", false);
	kernel_programs_note(&programs, 20, 0x1000, 0x100, "old", true);
	kernel_programs_note(&programs, 30, 0x1040, 0x40, "new", false);
	cr_assert_str_eq(name_at(0x1050, 5), "");
	cr_assert_str_eq(name_at(0x1050, 15), "old");
	cr_assert_str_eq(name_at(0x10ff, 15), "old");
	cr_assert_str_eq(name_at(0x1050, 25), "");
	cr_assert_str_eq(name_at(0x1050, 35), "new");
	cr_assert_str_eq(name_at(0x1080, 35), "");
	kernel_programs_forget_before(&programs, 25);
	cr_assert_eq(programs.by_start.count, 1);
	cr_assert_str_eq(name_at(0x1050, 35), "new");
}

Test(kernel_programs, a_new_program_ends_one_whose_removal_was_not_told)
{
	kernel_programs_note(&programs, 10, 0x1000, 0x100, "old", false);
	kernel_programs_note(&programs, 30, 0x0ff0, 0x20, "new", false);
	cr_assert_str_eq(name_at(0x1080, 29), "old");
	cr_assert_str_eq(name_at(0x1080, 30), "");
}

Test(kernel_programs, a_removal_names_a_program_that_is_older_than_cprof)
{
	kernel_programs_note(&programs, 20, 0x1000, 0x100, "early", true);
	cr_assert_str_eq(name_at(0x1000, 5), "early");
	cr_assert_str_eq(name_at(0x1000, 20), "");
}

Test(kernel_programs, a_listing_fills_in_but_never_overrules_what_perf_told)
{
	kernel_programs_note(&programs, 10, 0x1000, 0x100, "late", false);
	kernel_programs_add_listed(&programs, 0x1000, 0x100, "late");
	kernel_programs_add_listed(&programs, 0x2000, 0x100, "");
	kernel_programs_add_listed(&programs, 0x2000, 0x100, "early");
	cr_assert_str_eq(name_at(0x1000, 5), "");
	cr_assert_str_eq(name_at(0x2000, 5), "early");
}
