#include <criterion/criterion.h>

#include "resolve/runtime/functions.h"
#include "resolve/runtime/runtime.h"

static void expect_name(const char *name, uint32_t line, const char *file, const char *wanted)
{
	struct runtime_function function = { .facts.first_line = line, .texts = { name, file } };
	struct buffer out = { 0 };

	v8_runtime.interpreter->spell(&function, &(struct runtime_context){ "/srv", NULL }, &out);
	cr_expect_str_eq(out.data, wanted);
	buffer_free(&out);
}

Test(v8, a_file_is_named_from_its_innermost_package_or_the_working_folder)
{
	expect_name("f", 0, "/srv/src/cart.js", "f (src/cart.js)");
	expect_name("f", 0, "/srv2/cart.js", "f (/srv2/cart.js)");
	expect_name("f", 0, "/srv/node_modules/a/node_modules/@b/c/d.js", "f (@b/c/d.js)");
	expect_name("f", 0, "node:internal/timers", "f (node:internal/timers)");
	expect_name("f", 0, "", "f ([eval])");
}

Test(v8, only_a_url_has_escapes)
{
	expect_name("f", 0, "file:///srv/a%20b%00%2.mjs%", "f (a b?%2.mjs%)");
	expect_name("f", 0, "/srv/a%20b.js", "f (a%20b.js)");
}

Test(v8, a_function_with_no_name_has_its_first_line_if_that_is_known)
{
	expect_name("", 12, "a.js", "<anonymous>:12 (a.js)");
	expect_name("", 0, "node:fs", "<anonymous> (node:fs)");
}
