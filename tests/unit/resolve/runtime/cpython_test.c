#include <criterion/criterion.h>

#include "resolve/runtime/cpython.h"
#include "resolve/runtime/functions.h"

static void expect_spelling(const char *name, const char *file, const char *expected)
{
	struct runtime_function function = { .facts.first_line = 12, .texts = { name, file } };
	struct buffer out = { 0 };

	cpython_spell(&function, &(struct runtime_context){ .folder = "/srv/shop" }, &out);
	cr_expect_str_eq(out.data, expected);
	buffer_free(&out);
}

Test(cpython, a_file_is_named_from_the_innermost_library_or_the_working_folder)
{
	expect_spelling("f", "/srv/shop/cart/total.py", "f (cart/total.py)");
	expect_spelling("f", "/srv/shop/./total.py", "f (total.py)");
	expect_spelling("f", "/srv/shop/../bin/run", "f (/srv/shop/../bin/run)");
	expect_spelling("f", "/srv/shopping/total.py", "f (/srv/shopping/total.py)");
	expect_spelling("f", "/srv/shop/venv/lib/python3.12/site-packages/a/b.py", "f (a/b.py)");
	expect_spelling("f", "/usr/lib/python3/dist-packages/a.py", "f (a.py)");
	expect_spelling("f", "/usr/lib64/python3.9/json/decoder.py", "f (json/decoder.py)");
	expect_spelling("f", "/opt/lib/python3.14t/os.py", "f (os.py)");
	expect_spelling("f", "/opt/lib/python312.zip/os.py", "f (os.py)");
	expect_spelling("f", "/opt/lib/python3-tools/a.py", "f (/opt/lib/python3-tools/a.py)");
	expect_spelling("f", "<frozen os>", "f (<frozen os>)");
}

Test(cpython, a_function_with_no_name_has_its_first_line)
{
	expect_spelling("<lambda>", "a.py", "<lambda>:12 (a.py)");
	expect_spelling("f.<locals>.<genexpr>", "a.py", "f.<locals>.<genexpr>:12 (a.py)");
	expect_spelling("<lambda>.<locals>.f", "a.py", "<lambda>.<locals>.f (a.py)");
	expect_spelling("<module>", "a.py", "<module> (a.py)");
}

Test(cpython, a_position_past_the_part_of_the_table_that_was_copied_has_no_line)
{
	static uint8_t table[MAX_FUNCTION_LINES];
	struct runtime_function function = {
		.facts = { .first_line = 1, .lines.size = sizeof(table) }, .lines = table
	};

	for (function.facts.version = 9; function.facts.version <= 11; function.facts.version++) {
		memset(table, function.facts.version == 11 ? 0xd8 : 2, sizeof(table));
		cr_expect_gt(cpython_find_line(&function, 1000), 500);
		cr_expect_eq(cpython_find_line(&function, 1000000), 0);
	}
}
