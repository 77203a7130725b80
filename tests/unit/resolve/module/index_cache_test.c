#include "resolve/module/index_cache.h"
#include "tests/unit/sample_modules.h"

TestSuite(index_cache, .init = sample_modules_start, .fini = sample_modules_stop);

/* Whether another run finds one.so's index in the cache. It must get the right names anyhow. */
static bool is_cached(const char *function)
{
	sample_modules_restart((struct module_config){ 0 });
	cr_assert(sample_defines("one.so", function));
	return sample_counts().from_cache;
}

static long files_in_cache(void)
{
	return strtol(sample_run("ls cache | wc -l"), NULL, 10);
}

Test(index_cache, a_second_run_builds_nothing)
{
	cr_assert_not(is_cached("one"));
	cr_assert(is_cached("one"));
	cr_assert_eq(sample_counts().indexed, 0);
}

Test(index_cache, a_damaged_file_is_rebuilt_without_a_word)
{
	static const char *const damages[] = {
		"sed -i s/hidden_one/hidden_ten/ $file",
		"truncate -s -1 $file",
		"truncate -s 100 $file",
		": >$file",
		"echo >>$file",
		"rm $file; mkfifo $file",
	};

	cr_assert_not(is_cached("hidden_one"));
	for (size_t i = 0; i < ARRAY_SIZE(damages); i++) {
		sample_modules_restart((struct module_config){ 0 });
		sample_run("file=$(ls cache/*); %s", damages[i]);
		cr_assert_not(is_cached("hidden_one"), "%s", damages[i]);
		cr_assert(is_cached("hidden_one"), "%s", damages[i]);
	}
	cr_assert_eq(sample_warnings("."), 0);
}

Test(index_cache, a_rewritten_file_s_index_replaces_the_old_one)
{
	cr_assert_not(is_cached("one"));
	sample_run("touch -r one.so two.so && cp -p two.so one.so");
	cr_assert_not(is_cached("two"));
	cr_assert_eq(files_in_cache(), 1);
}

Test(index_cache, an_index_without_lines_does_not_serve_a_run_with_them)
{
	cr_assert_not(is_cached("one"));
	sample_modules_restart((struct module_config){ .lines = true });
	cr_assert(sample_defines("one.so", "one"));
	cr_assert(index_name_sources(module_index(sample.module)) & INDEX_NAMES_LINES);
	cr_assert(is_cached("one"));
}

Test(index_cache, the_folder_may_be_deleted_during_a_run)
{
	cr_assert(sample_defines("one.so", "one"));
	sample_run("rm -r cache");
	cr_assert(sample_defines("two.so", "two") && sample_defines("one.so", "hidden_one"));
}

Test(index_cache, the_longest_unused_files_go_past_either_limit)
{
	sample_run("cd cache && touch -d 2001-01-01 first.index other && "
		   "touch -d 2002-01-01 $(seq -f %%g.index %d)",
		   INDEX_CACHE_MAX_FILES - 1);
	cr_assert_not(is_cached("one"));
	sample_run("test ! -e cache/first.index && test -e cache/other");
	cr_assert_eq(files_in_cache(), INDEX_CACHE_MAX_FILES + 1);

	sample_run("truncate -s %llu cache/1.index && touch -d 2003-01-01 cache/1.index",
		   INDEX_CACHE_MAX_BYTES);
	cr_assert(sample_defines("two.so", "two"));
	cr_assert_eq(files_in_cache(), 3);
	cr_assert(is_cached("one"));
}
