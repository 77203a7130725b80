#include "resolve/runtime/hotspot.h"

#include <criterion/criterion.h>

#include "resolve/runtime/functions.h"

static void expect_spelling(const char *class, const char *signature, const char *mapped,
			    const char *expected)
{
	struct runtime_function method = { .texts = { "total", class, signature } };
	struct buffer out = { 0 };

	hotspot_spell(&method, &(struct runtime_context){ "", mapped }, &out);
	cr_expect_str_eq(out.data, expected);
	buffer_free(&out);
}

Test(hotspot, a_method_has_its_class_and_the_types_of_its_parameters)
{
	expect_spelling("shop/Cart", "()V", NULL, "shop.Cart.total()");
	expect_spelling("shop/Cart$Line", "(I[[Ljava/lang/String;ZJ)J", NULL,
			"shop.Cart$Line.total(int, java.lang.String[][], boolean, long)");
	expect_spelling("Cart", "([Lcut", NULL, "Cart.total(cut[])");
	expect_spelling("Cart", "", "", " Cart.total()");
}

Test(hotspot, a_hidden_class_loses_what_differs_from_run_to_run)
{
	expect_spelling("Cart$$Lambda$12", "()V", NULL, "Cart$$Lambda.total()");
	expect_spelling("Cart$$Lambda$12+0x0000000800c01000", "()V", NULL, "Cart$$Lambda.total()");
	expect_spelling("Cart$$Lambda+0x00007f01", "()V", NULL, "Cart$$Lambda.total()");
	expect_spelling("a/LambdaForm$MH+0x00007f01", "()V", NULL, "a.LambdaForm$MH.total()");
	expect_spelling("Cart$$Lambda$Like", "()V", NULL, "Cart$$Lambda$Like.total()");
}

Test(hotspot, a_perf_map_that_is_right_keeps_its_spelling)
{
	static const char *const names[] = { "long shop.Cart.total(int)", "Lshop/Cart;::total",
					     "shop.Cart::total", "Lshop/Cart;::total(I)J",
					     "shop.Cart::total->shop.Tax::of" };

	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
		expect_spelling("shop/Cart", "(I)J", names[i], names[i]);
	expect_spelling("A$$Lambda$1+0x08", "()V", "void A$$Lambda$1/0x08.total()",
			"void A$$Lambda$1/0x08.total()");
}

Test(hotspot, one_that_is_wrong_or_silent_gives_way_to_the_spelling_of_hotspots_own)
{
	static const char *const names[] = { "",
					     "long shop.Cart.total(long)",
					     "Interpreter",
					     "int shop.Cart.total(int)",
					     "Lshop/Cart;::totals",
					     "Lshop/Carts;::total",
					     "shop.Cart::total_due" };

	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
		expect_spelling("shop/Cart", "(I)J", names[i], "long shop.Cart.total(int)");
}

Test(hotspot, a_long_step_in_the_table_of_lines_is_read_with_its_versions_bias)
{
	/* Line 300 from byte 0, line 301 from byte 4, and line 299 from byte 10. */
	static const uint8_t old[] = { 0xff, 0, 216, 6, 4 << 3 | 1, 0xff, 12, 3, 0 };
	static const uint8_t new[] = { 0xff, 1, 217, 7, 4 << 3 | 1, 0xff, 13, 4, 0 };

	for (uint8_t version = 17; version <= 21; version += 4) {
		struct runtime_function method = { .facts = { .version = version,
							      .lines.size = sizeof(old) },
						   .lines = version == 17 ? old : new };

		cr_expect_eq(hotspot_find_line(&method, 3), 300);
		cr_expect_eq(hotspot_find_line(&method, 4), 301);
		cr_expect_eq(hotspot_find_line(&method, 99), 299);
		method.facts.lines.size--;
		cr_expect_eq(hotspot_find_line(&method, 99), 0, "the table was cut short");
	}
}
