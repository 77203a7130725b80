/* The names of PLT stubs, for each form of PLT, with objdump as the judge. */
#include <stdio.h>
#include <string.h>

#include "tests/unit/sample_files.h"

TestSuite(plt, .init = sample_folder_enter, .fini = sample_folder_leave);

/*
 * Taking a function's address as well moves its stub to .plt.got. A compiler that can tell what a
 * resolver returns calls that with no stub.
 */
static const char library[] = "int first(void), second(void), taken(void);\n"
			      "static int plain(void) { return 1; }\n"
			      "static void *choose(void) { void *volatile f = plain; return f; }\n"
			      "static int chosen(void) __attribute__((ifunc(\"choose\")));\n"
			      "void *address(void) { return taken; }\n"
			      "int call_first(void) { return first(); }\n"
			      "int call_second(void) { return second(); }\n"
			      "int call_taken(void) { return taken(); }\n"
			      "int call_chosen(void) { return chosen(); }\n";

/* Where the one jump in a function goes. */
static uint64_t target_of(const char *objdump, const char *name)
{
	return strtoull(sample_run("%s -d --no-show-raw-insn a.so | sed -n '/<call_%s>:/,/^$/p' | "
				   "awk '$2 ~ /^(jmpq?|b)$/ { print $3; exit }'",
				   objdump, name),
			NULL, 16);
}

static const struct index *expect_stubs(const char *objdump, const char *compiler)
{
	static const char *const names[] = { "first", "second", "taken", "chosen" };
	const struct index *index;
	char wanted[32];

	sample_write("a.c", library);
	sample_run("%s -w -O2 -shared -fPIC -nostdlib a.c -o a.so", compiler);
	index = sample_index("a.so", NULL, false);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		uint64_t stub = target_of(objdump, names[i]);

		cr_assert_gt(snprintf(wanted, sizeof(wanted), "%s@plt", names[i]), 0);
		cr_expect_str_eq(sample_name_at(index, stub), wanted, "%s: %s", compiler, wanted);
		cr_expect_str_eq(sample_name_at(index, stub + 7), wanted);
	}
	return index;
}

Test(plt, stubs_of_either_linker_are_named)
{
	expect_stubs("objdump", "cc");
	expect_stubs("objdump", "cc -Wl,-z,now");
	expect_stubs("objdump", "cc -fuse-ld=lld");
}

Test(plt, arm64_stubs_are_named_also_with_landing_pads_and_signed_pointers)
{
	expect_stubs("llvm-objdump", "clang --target=aarch64-linux-gnu -fuse-ld=lld -Dstatic="
				     "'__attribute__((visibility(\"hidden\")))'");
	expect_stubs("llvm-objdump", "clang --target=aarch64-linux-gnu -fuse-ld=lld -Dstatic= "
				     "-mbranch-protection=bti -Wl,-z,pac-plt 2>/dev/null");
}

#ifdef __x86_64__
Test(plt, both_halves_of_a_stub_with_branch_tracking_are_named)
{
	const struct index *index;
	uint64_t plt;

	expect_stubs("objdump", "cc -fcf-protection -fuse-ld=lld");
	index = expect_stubs("objdump", "cc -fcf-protection -Wl,-z,ibtplt");
	plt = strtoull(sample_run("objdump -h a.so | awk '$2 == \".plt\" { print $4 }'"), NULL, 16);
	cr_assert_str_eq(sample_name_at(index, plt), "?");
	cr_assert(strstr(sample_name_at(index, plt + 16), "@plt"));
}
#endif

Test(plt, a_static_program_has_stubs_for_its_indirect_functions)
{
	sample_write("a.c", "#include <string.h>\n"
			    "int main(int count, char **words) { return strlen(words[0]); }");
	sample_run("cc -static a.c -o a");
	cr_assert(index_defines(sample_index("a", NULL, false), "strlen@plt"));
}
