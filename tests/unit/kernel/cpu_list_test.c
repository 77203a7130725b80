#include <criterion/criterion.h>
#include <errno.h>

#include "base/text.h"
#include "kernel/cpu_list.h"

Test(cpu_list, ranges_and_single_cpus_are_read)
{
	struct cpu_list list;

	cr_assert_eq(cpu_list_parse("62-65, 8,8191\n", &list), 0);
	cr_assert_eq(cpu_list_count(&list), 6);
	cr_assert(cpu_list_has(&list, 8) && cpu_list_has(&list, 62) && cpu_list_has(&list, 65));
	cr_assert(cpu_list_has(&list, 8191));
	cr_assert_not(cpu_list_has(&list, 61) || cpu_list_has(&list, 66));
}

Test(cpu_list, anything_else_is_refused)
{
	static const char *const texts[] = {
		"",    "\n",   ",",    "1,",	 "-1",	   "1-",
		"3-1", "1 2",  "+1",   "0x1",	 "1-2-3",  "all",
		"1.5", "1--2", "8192", "0-8192", "(null)", "18446744073709551617"
	};
	struct cpu_list list;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		cr_assert_eq(cpu_list_parse(texts[i], &list), -EINVAL, "%s", texts[i]);
}

Test(cpu_list, a_list_is_spelled_as_the_kernel_does_or_marked_as_cut)
{
	struct cpu_list list;

	cpu_list_parse("8191,0,3,1,2,8,10-11", &list);
	cr_assert_str_eq(cpu_list_spell(&list).text, "0-3,8,10-11,8191");
	for (int cpu = 1000; cpu < 2000; cpu += 2)
		cpu_list_add(&list, cpu);
	cr_assert(text_ends_with(cpu_list_spell(&list).text, ",..."));
}
