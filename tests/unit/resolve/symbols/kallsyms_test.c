#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>

#include "resolve/symbols/kallsyms.h"

#define KEY 7

static char listing[] = "0000000000000000 A fixed_percpu_data\n"
			"ffff1000 T _stext\n"
			"ffff1000 T _text\n"
			"ffff1000 T startup\n"
			"ffff1100 T __pfx_memcpy\n"
			"ffff1110 T __pi_memcpy\n"
			"ffff1110 T __memcpy\n"
			"ffff1110 W memcpy\n"
			"ffff1200 t __do_sys_getpid\n"
			"ffff1200 T __ia32_sys_getpid\n"
			"ffff1200 T __x64_sys_getpid\n"
			"ffff1300 T __sched_text_end\n"
			"ffff1400 t last\n"
			"ffff1500 T _etext\n"
			"ffff2000 D jiffies\n"
			"ffff3000 t freed_init_code\n"
			"ffffa100 t second\t[loop]\n"
			"ffffa000 t first\t[loop]\n"
			"ffffa010 t $x\t[loop]\n"
			"ffffe000 t outside\t[loop]\n"
			"ffffc000 t half_loaded\t[late]\n"
			"ffffb800 t bpf_prog_0123_f\t[bpf]\n";

static struct buffer bytes;
static struct memory_file table;

static int build(char *text)
{
	char list[] = "late 4096 0 - Loading 0xffffc000\nloop 12288 1 a,b, Live 0xffffa000 (OE)\n";
	FILE *file = fmemopen(text, strlen(text), "r");
	kallsyms_modules modules = { 0 };
	int err;

	cr_assert_eq(kallsyms_parse_modules(list, &modules), 0);
	err = kallsyms_build(file, &modules, KEY, &bytes);
	table = (struct memory_file){ bytes.data, bytes.size };
	array_free(&modules);
	(void)fclose(file);
	return err;
}

static void free_table(void)
{
	buffer_free(&bytes);
}

TestSuite(kallsyms, .fini = free_table);

static const char *name_at(uint64_t address)
{
	struct kernel_symbol symbol;

	return kallsyms_find(&table, address, &symbol) ? symbol.name : "";
}

Test(kallsyms, chooses_the_alias_that_a_programmer_would_write)
{
	cr_assert_eq(build(listing), 0);
	cr_assert_str_eq(name_at(0xffff1000), "startup");
	cr_assert_str_eq(name_at(0xffff11ff), "memcpy");
	cr_assert_str_eq(name_at(0xffff1200), "__x64_sys_getpid");
}

Test(kallsyms, names_nothing_in_padding_or_outside_the_kernels_text)
{
	static const uint64_t nameless[] = { 0,		 0xffff0fff, 0xffff1108, 0xffff1300,
					     0xffff1500, 0xffff2000, 0xffff3000 };

	cr_assert_eq(build(listing), 0);
	cr_assert_str_eq(name_at(0xffff14ff), "last");
	for (size_t i = 0; i < ARRAY_SIZE(nameless); i++)
		cr_assert_str_eq(name_at(nameless[i]), "");
}

Test(kallsyms, keeps_a_modules_names_to_its_own_pages)
{
	cr_assert_eq(build(listing), 0);
	cr_assert_str_eq(name_at(0xffffa020), "first");
	cr_assert_str_eq(name_at(0xffffafff), "second");
	cr_assert_str_eq(name_at(0xffffb000), "");
	cr_assert_str_eq(name_at(0xffffb800), "");
	cr_assert_str_eq(name_at(0xffffc000), "");
	cr_assert_str_eq(name_at(0xffffe000), "");
}

Test(kallsyms, makes_no_table_of_hidden_addresses)
{
	char hidden[] = "0000 T _stext\n0000 t f\n0000 T _etext\n";

	cr_assert_eq(build(hidden), -ENODATA);
}

Test(kallsyms, a_table_is_invalid_for_another_key_or_after_any_damage)
{
	cr_assert_eq(build(listing), 0);
	cr_assert(kallsyms_is_valid(&table, KEY));
	cr_assert_not(kallsyms_is_valid(&table, KEY + 1));
	for (size_t i = 0; i < bytes.size; i++) {
		cr_assert_not(kallsyms_is_valid(&(struct memory_file){ bytes.data, i }, KEY));
		bytes.data[i] ^= 1;
		cr_assert_not(kallsyms_is_valid(&table, KEY), "byte %zu", i);
		bytes.data[i] ^= 1;
	}
}
