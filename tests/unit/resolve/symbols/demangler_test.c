#include <criterion/criterion.h>
#include <string.h>

#include "base/buffer.h"
#include "base/text.h"
#include "resolve/symbols/demangler.h"

static struct worker_pool *pool;
static struct demangler *demangler;

static void start(void)
{
	cr_assert_eq(worker_pool_start(&pool), 0);
	demangler = demangler_new(pool);
}

static void stop(void)
{
	worker_pool_stop(pool);
	demangler_free(demangler);
}

TestSuite(demangler, .init = start, .fini = stop);

static void finish(void)
{
	demangler_flush(demangler);
	worker_pool_wait(pool);
	cr_assert_not(demangler_is_busy(demangler));
}

Test(demangler, gives_the_forms_that_the_manual_states)
{
	static const char *const cases[][2] = {
		{ "_ZNK2ns5Table4findEPKci", "ns::Table::find(char const*, int) const" },
		{ "_Z3maxIiET_S0_S0_", "max<int>(int, int)" },
		{ "_Z4worki.cold", "work(int) [clone .cold]" },
		{ "_ZL4worki.llvm.123456", "work(int)" },
		{ "_Znwm@plt", "operator new(unsigned long)@plt" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write" },
		{ "_ZN3app13_$LT$impl$GT$3run17h0123456789abcdefE", "app::<impl>::run" },
		{ "_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar" },
		{ "_RINvCs1234_7mycrate3barmE", "mycrate::bar::<u32>" },
		{ "_Zfoo", "_Zfoo" },
		{ "_Read", "_Read" },
		{ "main", "main" },
		{ "i", "i" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		demangler_want(demangler, cases[i][0]);
	finish();
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		cr_expect_str_eq(demangler_find(demangler, cases[i][0]), cases[i][1]);
}

/* Types that each hold the one before twice: 2^34 of them when written out. */
static void append_doubling_types(struct buffer *name)
{
	static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";

	for (unsigned int i = 0; i < 34; i++)
		buffer_printf(name, "S_IS%c_S%c_E", digits[i], digits[i]);
}

Test(demangler, a_name_that_explodes_or_spins_costs_that_name_alone)
{
	struct buffer explodes = { 0 }, spins = { 0 };

	buffer_append_string(&explodes, "_Z1f1AIiE");
	append_doubling_types(&explodes);
	/* A pack expansion is searched through before a byte of it is written. */
	buffer_append_string(&spins, "_Z1fDp1AIS_IiE");
	append_doubling_types(&spins);
	buffer_append_string(&spins, "E");

	demangler_want(demangler, "_Z6beforev");
	demangler_want(demangler, explodes.data);
	demangler_want(demangler, spins.data);
	demangler_want(demangler, "_Z5afterv");
	finish();
	cr_assert_str_eq(demangler_find(demangler, "_Z6beforev"), "before()");
	cr_assert_str_eq(demangler_find(demangler, explodes.data), explodes.data);
	cr_assert_str_eq(demangler_find(demangler, spins.data), spins.data);
	cr_assert_str_eq(demangler_find(demangler, "_Z5afterv"), "after()");
	buffer_free(&explodes);
	buffer_free(&spins);
}

Test(demangler, does_many_batches_and_forgets_them_past_its_budget)
{
	enum {
		COUNT = 5000
	};
	char name[1200];

	for (int i = 0; i < COUNT; i++) {
		cr_assert_eq(text_format(name, sizeof(name), "_Z1101f%01100dv", i), 0);
		demangler_want(demangler, name);
	}
	finish();
	cr_assert(text_ends_with(demangler_find(demangler, name), "04999()"));
	demangler_trim(demangler);
	cr_assert_eq(demangler_find(demangler, name), name);
	demangler_want(demangler, name);
	finish();
	cr_assert(text_ends_with(demangler_find(demangler, name), "04999()"));
}
