#include <string.h>
#include <unistd.h>

#include "tests/unit/sample_modules.h"

static void start(void)
{
	sample_modules_start();
	sample_run("mkdir kept .debug && for name in one two; do "
		   "objcopy --only-keep-debug $name.so kept/$name.debug && "
		   "objcopy -S --add-gnu-debuglink=kept/$name.debug $name.so; done");
}

TestSuite(debug_files, .init = start, .fini = sample_modules_stop);

#define BUILD_ID_OF_ONE "$(readelf -n one.so | sed -n 's/.*Build ID: //p')"

/* Each call is another run with the same cache. */
static bool finds_debug_file(void)
{
	sample_modules_restart((struct module_config){ 0 });
	cr_assert(sample_defines("one.so", "one"));
	cr_assert_not(sample_defines("one.so", "hidden_two"));
	return sample_defines("one.so", "hidden_one");
}

Test(debug_files, a_link_leads_beside_the_file_or_into_dot_debug_despite_the_cache)
{
	cr_assert_not(finds_debug_file());
	sample_run("cp kept/one.debug .");
	cr_assert(finds_debug_file());
	cr_assert(finds_debug_file() && sample_counts().from_cache);
	sample_run("mv one.debug .debug/");
	cr_assert(finds_debug_file());
	cr_assert_eq(sample_warnings("."), 0);
}

Test(debug_files, another_build_s_is_refused_and_the_search_goes_on)
{
	sample_run("cp kept/two.debug one.debug");
	cr_assert_not(finds_debug_file());
	cr_assert_eq(sample_warnings("one.so.*another build"), 1);
	sample_run("cp kept/one.debug .debug/");
	cr_assert(finds_debug_file());
}

Test(debug_files, debuginfod_s_cache_serves_if_the_build_id_matches)
{
	static const char put[] = "folder=.cache/debuginfod_client/" BUILD_ID_OF_ONE
				  "; mkdir -p $folder; cp kept/$name.debug $folder/debuginfo";

	sample_run("name=two; %s", put);
	cr_assert_not(finds_debug_file());
	sample_run("name=one; %s", put);
	cr_assert(finds_debug_file());
}

Test(debug_files, one_that_is_installed_during_a_run_is_noticed)
{
	uint32_t id;

	cr_assert_not(finds_debug_file());
	id = module_id(sample.module);
	sample_run("cp kept/one.debug .");
	for (int tries = 0; tries < 600 && module_id(sample.module) == id; tries++) {
		usleep(100000);
		module_recheck_debug(sample.module);
		worker_pool_wait(sample.pool);
	}
	cr_assert(index_defines(module_index(sample.module), "hidden_one"));
	cr_assert_not(module_is_busy(sample.module));
}

Test(debug_files, one_that_anybody_can_write_is_refused_with_a_warning)
{
	cr_assert_not(finds_debug_file());
	sample_run("install -m 666 kept/one.debug .");
	cr_assert_not(finds_debug_file());
	cr_assert_eq(sample_warnings("one.so.*not trusted"), 1);
}

Test(debug_files, lines_come_through_what_dwz_split_off)
{
	struct index_line lines[2];
	const struct index *index;
	uint64_t address;
	bool inlined = false;

	sample_write("shared.h",
		     "struct big { long a, b, c, d; };\n"
		     "static inline long shared(struct big *b) { return b->a * b->d; }");
	sample_write("b.c",
		     "#include \"shared.h\"\nlong user(struct big *b) { return shared(b); }");
	sample_run("cc -O2 -g -shared b.c -o b.so && cp b.so c.so && dwz -m kept/alt -r b.so c.so");
	address = sample_address("b.so", "user");
	sample_modules_restart((struct module_config){ .lines = true });
	index = module_index(sample_find(sample_source("b.so")));
	for (uint64_t at = address; at < address + 16 && !inlined; at++)
		inlined = index_find_lines(index, at, lines, 2) == 2;
	cr_assert(inlined && !strcmp(lines[0].function, "shared") && lines[1].line == 2);

	sample_run("mv kept/alt kept/away");
	cr_assert(sample_defines("c.so", "user"));
	cr_assert_eq(sample_warnings("c.so.*dwz"), 1);
	sample_run("mv kept/away kept/alt");
	sample_modules_restart((struct module_config){ .lines = true });
	cr_assert_eq(index_flaws(module_index(sample_find(sample_source("c.so")))), 0);
}
