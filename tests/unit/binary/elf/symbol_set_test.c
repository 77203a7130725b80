/* Which name an address gets, with binutils as the judge. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"
#include "tests/unit/sample_files.h"

TestSuite(symbol_set, .init = sample_folder_enter, .fini = sample_folder_leave);

struct listed {
	uint64_t start, size;
	char name[512];
};

static int compare_listed(const void *left, const void *right)
{
	return COMPARE(((const struct listed *)left)->start, ((const struct listed *)right)->start);
}

static bool is_listed(const struct listed *near, const struct listed *first,
		      const struct listed *end, const struct index_symbol *found)
{
	while (near > first && near[-1].start >= found->start)
		near--;
	for (; near < end && near->start <= found->start; near++)
		if (near->start == found->start && (!near->size || near->size == found->size) &&
		    !strncmp(near->name, found->name, sizeof(near->name) - 1))
			return true;
	return false;
}

/* Tries the ends of each function that readelf lists, and the byte after it. */
static void compare_with_readelf(const char *path, size_t at_least)
{
	const struct index *index = sample_index(path, NULL, false);
	char *text =
		sample_run("readelf -sW --sym-base=16 %s | awk '$7 ~ /^[0-9]+$/ && "
			   "$4 ~ /FUNC|NOTYPE/ { sub(/@.*/, \"\", $8); print $2, $3, $4, $8 }'",
			   path);
	ARRAY(struct listed) list = { 0 };
	size_t named = 0;

	for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n")) {
		struct listed one;

		if (sscanf(line, "%" SCNx64 " %" SCNx64 " %*s %511s", &one.start, &one.size,
			   one.name) == 3 &&
		    array_push(&list, one))
			cr_assert_fail();
	}
	array_sort(&list, compare_listed);
	array_for_each(one, &list) {
		for (int end = 0; one->size && end < 3; end++) {
			uint64_t address = one->start + (end ? one->size + end - 2 : 0);
			struct index_symbol found;

			if (!index_find_function(index, address, &found)) {
				cr_assert_eq(end, 2, "%s has no name", one->name);
				continue;
			}
			named++;
			if (address - found.start >= found.size ||
			    (!is_listed(one, list.items, list.items + list.count, &found) &&
			     !text_ends_with(found.name, "@plt")))
				cr_assert_fail("%s: %" PRIx64 " is not %s", path, address,
					       found.name);
		}
	}
	cr_log_info("%s: %zu addresses compared", path, named);
	cr_assert_geq(named, at_least);
	cr_assert_eq(index_flaws(index), 0);
	array_free(&list);
}

Test(symbol_set, real_libraries_have_the_names_that_readelf_lists)
{
	sample_run("for name in libc.so.6 libstdc++.so.6; do "
		   "ln -s $(cc -print-file-name=$name) $name; done; ln -s /proc/%d/exe self",
		   getpid());
	compare_with_readelf("libc.so.6", 4000);
	compare_with_readelf("libstdc++.so.6", 8000);
	compare_with_readelf("self", 1000);
}

Test(symbol_set, aliases_in_libc_go_by_the_names_in_its_manual)
{
	static const char *const names[] = { "write", "read",	"malloc", "free",
					     "puts",  "printf", "fopen",  "signal",
					     "raise", "lseek",	"strtol" };
	const struct index *index;

	sample_run("ln -s $(cc -print-file-name=libc.so.6) libc");
	index = sample_index("libc", NULL, false);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		cr_expect(index_defines(index, names[i]), "%s", names[i]);
	cr_assert_not(index_defines(index, "cfree"));
}

static const char assembly[] =
	".macro function name, size\n"
	"	.globl \\name; .type \\name, @function; \\name: .size \\name, \\size\n"
	".endm\n"
	".text; .balign 64\n"
	"function outer, 64;	.skip 16\n"
	"function inner, 16;	.skip 24\n"
	"label:			.skip 24 + 16\n" /* ends in a gap */
	"bare:			.skip 16\n"
	"\"$x.7\":		.skip 16\n"
	".cfi_startproc;	.skip 16; .cfi_endproc\n"
	"before_data:		.skip 16\n"
	".type table, @object; table: .size table, 16; .skip 16\n"
	"function __internal, 16; function public, 16; .weak public\n"
	".type a, @function; a: .size a, 16; .skip 16\n"
	"function versioned_v1, 16; .symver versioned_v1, versioned@@V1; .skip 16\n"
	"function __libc_plain, 16; .type plain, @function; plain: .size plain, 16; .skip 16\n"
	"function __hook, 16; .type dummy, @function; dummy: .size dummy, 16; .skip 16\n"
	"function __compat, 16; .symver __compat, old@V1; .skip 16\n"
	".section .last, \"ax\"; at_end: .skip 16\n"
	".section .after, \"ax\"; .skip 16\n"
	".bss; .type lock, @object; lock: .size lock, 48; .skip 64\n";

static const struct index *index_assembly(void)
{
	sample_write("a.s", assembly);
	sample_write("versions", "V1 { global: *; local: __compat; };");
	sample_run("cc -shared -nostdlib -Wl,--version-script=versions,-z,noexecstack a.s -o a.so");
	return sample_index("a.so", NULL, false);
}

#define expect_name(index, symbol, offset, name) \
	cr_expect_str_eq(sample_name_at(index, sample_address("a.so", symbol) + (offset)), name)

Test(symbol_set, sizes_are_respected_also_around_a_nested_symbol)
{
	const struct index *index = index_assembly();

	expect_name(index, "outer", 15, "outer");
	expect_name(index, "outer", 16, "inner");
	expect_name(index, "outer", 32, "outer");
	expect_name(index, "label", 0, "outer");
	expect_name(index, "outer", 64, "?");
}

Test(symbol_set, no_size_reaches_to_the_next_symbol_or_entry_in_the_section)
{
	const struct index *index = index_assembly();
	uint64_t bare = sample_address("a.so", "bare"), start;

	expect_name(index, "bare", 31, "bare");
	expect_name(index, "bare", 32, "?");
	cr_expect(index_find_entry(index, bare + 47, &start) && start == bare + 32);
	cr_expect_not(index_find_entry(index, bare + 48, &start));
	expect_name(index, "before_data", 15, "before_data");
	expect_name(index, "before_data", 16, "?");
	expect_name(index, "at_end", 15, "at_end");
	expect_name(index, "at_end", 16, "?");
}

Test(symbol_set, the_public_alias_wins_and_loses_its_version)
{
	const struct index *index = index_assembly();

	expect_name(index, "__internal", 0, "public");
	expect_name(index, "versioned_v1", 0, "versioned");
	expect_name(index, "__compat", 0, "old");
}

Test(symbol_set, a_local_alias_wins_only_as_the_plain_form_of_an_internal_name)
{
	const struct index *index = index_assembly();

	expect_name(index, "__libc_plain", 0, "plain");
	expect_name(index, "__hook", 0, "__hook");
}

Test(symbol_set, data_is_kept_apart_from_functions)
{
	const struct index *index = index_assembly();
	uint64_t lock = sample_address("a.so", "lock");
	struct index_symbol symbol;

	cr_assert(index_find_data(index, lock + 40, &symbol) && symbol.start == lock);
	cr_assert_str_eq(symbol.name, "lock");
	cr_assert_not(index_find_data(index, lock + 48, &symbol));
	cr_assert_str_eq(sample_name_at(index, lock), "?");
}

static const char program[] =
	"static __attribute__((noinline)) int hidden(int x) { return x * 3; }\n"
	"__attribute__((section(\".far\"))) int far(int x) { return x + 1; }\n"
	"int main(int count, char **words) { return hidden(count) + far(count); }\n";

Test(symbol_set, file_offsets_lead_to_code_in_each_segment_of_either_linker)
{
	static const char *const linkers[] = { "bfd", "lld" }, *const names[] = { "main", "far" };

	sample_write("a.c", program);
	for (size_t i = 0; i < 4; i++) {
		const char *name = names[i % 2];
		const struct index *index;
		uint64_t offset, address;

		sample_run("cc -fuse-ld=%s -Wl,--section-start=.far=0x800040 a.c -o a",
			   linkers[i / 2]);
		index = sample_index("a", NULL, false);
		offset = strtoull(sample_run("objdump -dF a | sed -n 's/^.* <%s> (File Offset: "
					     "\\(.*\\)):$/\\1/p'",
					     name),
				  NULL, 16);
		cr_assert(index_address_of(index, offset, &address));
		cr_assert_eq(address, sample_address("a", name));
		cr_assert_not(index_address_of(index, GIB, &address));
	}
}

Test(symbol_set, a_file_without_section_headers_keeps_its_dynamic_symbols)
{
	const struct index *index;

	sample_write("a.c", program);
	for (int lld = 0; lld < 2; lld++) {
		sample_run("cc -shared -fPIC -fuse-ld=%s a.c -o a.so && cp a.so bare.so && "
			   "for at in 40 44 60; do dd if=/dev/zero of=bare.so bs=1 count=4 "
			   "seek=$at conv=notrunc status=none; done",
			   lld ? "lld" : "bfd");
		index = sample_index("bare.so", NULL, false);
		expect_name(index, "main", 1, "main");
		expect_name(index, "hidden", 1, "?");
		cr_assert_eq(index_flaws(index), 0);
	}
}

Test(symbol_set, dynsym_makes_up_for_a_symtab_that_was_stripped_in_part)
{
	const struct index *index;

	sample_write("a.c", program);
	sample_run("cc -shared -fPIC a.c -o a.so && strip -K hidden a.so -o part.so");
	index = sample_index("part.so", NULL, false);
	expect_name(index, "hidden", 1, "hidden");
	expect_name(index, "main", 1, "main");
}

Test(symbol_set, a_32_bit_file_has_names_and_no_flaw)
{
	const struct index *index;

	sample_write("a.c", program);
	sample_run(
		"clang -w --target=i386-linux-gnu -nostdlib -shared -fPIC -fuse-ld=lld a.c -o a.so");
	index = sample_index("a.so", NULL, false);
	expect_name(index, "hidden", 1, "hidden");
	cr_assert_eq(index_flaws(index), 0);
}

Test(symbol_set, mini_debug_info_names_what_was_stripped)
{
	const struct index *index;
	struct buffer sources = { 0 };

	sample_write("a.c", program);
	sample_run(
		"cc -shared -fPIC a.c -o a.so && objcopy --only-keep-debug a.so mini && "
		"xz -k mini && strip a.so -o bare && "
		"objcopy --add-section .gnu_debugdata=mini.xz bare good && "
		"truncate -s -30 mini.xz && objcopy --add-section .gnu_debugdata=mini.xz bare cut");
	index = sample_index("good", NULL, false);
	expect_name(index, "hidden", 1, "hidden");
	index_describe_names(index, &sources);
	cr_assert_str_eq(sources.data, ".dynsym, MiniDebugInfo");
	buffer_free(&sources);

	index = sample_index("cut", NULL, false);
	expect_name(index, "hidden", 1, "?");
	expect_name(index, "main", 1, "main");
	cr_assert_eq(index_flaws(index), INDEX_FLAW_DAMAGED);
}
