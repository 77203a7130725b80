/* A file whose sections were compressed, or shared by dwz, reads as the plain file does. */
#include <string.h>

#include "tests/unit/sample_modules.h"

#define MAX_LINES 64

static const char *const packers[] = { "zlib", "zlib-gnu", "zstd" };

TestSuite(compression, .init = sample_modules_start, .fini = sample_modules_stop);

static void write_sources(void)
{
	sample_write("a.c", "static volatile long total;\n"
			    "static inline void add_to_total(long n) { total += n * N; }\n"
			    "void work(long n) { while (n--) add_to_total(n); }\n");
	sample_write("a.cc", "#include <algorithm>\n"
			     "extern \"C\" void work(int *p) { std::sort(p, p + N); }\n");
}

static const struct index *index_of(const char *path)
{
	const struct index *index;

	sample_modules_restart((struct module_config){ .lines = true });
	index = module_index(sample_find(sample_source(path)));
	cr_assert(index, "%s", path);
	return index;
}

/* For each byte of work(): the names of the inlined functions and all lines, as addr2line has. */
static void assert_lines(const char *path, const char *plain)
{
	const struct index *index = index_of(path);
	uint64_t start = sample_address(plain, "work");
	struct buffer ours = { 0 };
	struct index_symbol work;
	size_t inlined = 0;
	const char *judged;

	cr_assert_eq(index_flaws(index), 0, "%s", path);
	cr_assert(index_find_function(index, start, &work));
	for (uint64_t at = start; at < start + work.size; at++) {
		struct index_line lines[MAX_LINES];
		size_t count = index_find_lines(index, at, lines, MAX_LINES);

		for (size_t i = 0; i < count; i++)
			buffer_printf(&ours, "%s\n%s:%u\n",
				      lines[i].function ? lines[i].function : "work",
				      lines[i].source, lines[i].line);
		inlined += count > 1;
	}
	cr_assert_gt(inlined, 0, "%s", path);
	judged = sample_run("seq %lu %lu | xargs printf '%%x\\n' | llvm-addr2line -f -i -e %s | "
			    "sed 's/ (discriminator.*//'",
			    start, start + work.size - 1, plain);
	cr_assert(!strcmp(ours.data, judged), "%s differs from addr2line", path);
	buffer_free(&ours);
}

Test(compression, lines_come_from_compressed_dwarf_in_the_file_or_in_its_debug_file)
{
	write_sources();
	sample_run("c++ -O2 -g -shared -fPIC -DN=99 a.cc -o plain");
	for (size_t i = 0; i < ARRAY_SIZE(packers); i++) {
		sample_run(
			"rm -f packed stripped && objcopy --compress-debug-sections=%s plain packed && "
			"objcopy --only-keep-debug --compress-debug-sections=%s plain debug && "
			"objcopy -g --add-gnu-debuglink=debug plain stripped",
			packers[i], packers[i]);
		assert_lines("packed", "plain");
		assert_lines("stripped", "plain");
	}
}

Test(compression, names_come_from_a_dwz_file_that_has_strings_alone)
{
	write_sources();
	sample_run("cc -O2 -g -shared -DN=3 a.c -o a && cc -O2 -g -shared -DN=5 a.c -o b && "
		   "cp a plain && dwz -m alt -r a b && ! readelf -S alt | grep debug_info");
	assert_lines("a", "plain");
	sample_run("objcopy --compress-debug-sections=zstd alt");
	assert_lines("b", "plain");
}

Test(compression, names_come_from_a_compressed_dwz_file_in_either_form)
{
	static const char *const forms[] = { "", "--dwarf-5" };

	write_sources();
	sample_run("c++ -O2 -g -shared -fPIC -DN=99 a.cc -o plain");
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		sample_run("rm -f a b alt && cp plain a && cp plain b && dwz %s -m alt -r a b && "
			   "objcopy --compress-debug-sections=zstd alt",
			   forms[i]);
		assert_lines("a", "plain");
	}
}

Test(compression, rows_come_from_a_compressed_debug_frame)
{
	struct buffer plain = { 0 }, packed = { 0 };

	sample_run(
		"for i in $(seq 50); do echo \"void f$i(void (*g)(void)) { g(); g(); }\"; done >a.c; "
		"cc -O2 -g -shared -fno-asynchronous-unwind-tables a.c -o plain");
	index_describe_rows(index_of("plain"), &plain);
	cr_assert(strstr(plain.data, ".debug_frame"));
	for (size_t i = 0; i < ARRAY_SIZE(packers); i++) {
		const struct index *index;

		sample_run("rm -f packed && objcopy --compress-debug-sections=%s plain packed && "
			   "readelf -SW packed | grep -E 'zdebug_frame|debug_frame.* C '",
			   packers[i]);
		index = index_of("packed");
		index_describe_rows(index, &packed);
		cr_assert_str_eq(packed.data, plain.data, "%s", packers[i]);
		cr_assert_eq(index_flaws(index), 0);
		buffer_free(&packed);
	}
	buffer_free(&plain);
}

Test(compression, names_come_from_a_compressed_symbol_table)
{
	sample_run("eu-elfcompress --force -n .symtab -n .strtab -o packed one.so");
	cr_assert(index_defines(index_of("packed"), "hidden_one"));
	cr_assert_eq(index_flaws(index_of("packed")), 0);
}

/* The strings are sound, and the zeros after them pack 30,000 to 1. */
Test(compression, a_bomb_is_not_unpacked_and_costs_only_the_lines)
{
	write_sources();
	sample_run(
		"cc -O2 -g -shared -DN=3 a.c -o a && objcopy --dump-section .debug_str=strings a && "
		"truncate -s 32M strings && objcopy --update-section .debug_str=strings a && "
		"objcopy --compress-debug-sections=zstd a");
	cr_assert(index_defines(index_of("a"), "work"));
	cr_assert_eq(index_flaws(index_of("a")), INDEX_FLAW_NO_LINES);
}
