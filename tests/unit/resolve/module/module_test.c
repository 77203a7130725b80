/* A mapping leads to its own file and no other, at the least work. */
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "tests/unit/sample_modules.h"

TestSuite(module, .init = sample_modules_start, .fini = sample_modules_stop);

/* The clock of file times ticks a hundred times a second or more. */
static void let_file_time_pass(void)
{
	usleep(30000);
}

static struct module_source map_here(const char *name, size_t pages)
{
	struct module_source source = sample_source(name);
	int fd = open(name, O_RDONLY);
	void *start = mmap(NULL, pages * getpagesize(), PROT_READ, MAP_PRIVATE, fd, 0);

	cr_assert(start != MAP_FAILED && !close(fd));
	source.start = (uintptr_t)start;
	source.end = source.start + pages * getpagesize();
	source.tid = getpid();
	return source;
}

static bool may_follow_mappings(void)
{
	return *sample_run("stat -L /proc/%d/map_files/* 2>/dev/null || true", getpid());
}

static void count_and_drop(void *context, struct module *module)
{
	*(int *)context += module && module_state(module) == MODULE_INDEXED;
	module_drop(module);
}

Test(module, a_thousand_mappings_of_a_file_with_no_symbols_index_it_once)
{
	struct module_source source;
	int indexed = 0;

	sample_run("cc -s -nostdlib -e one -DNAME=one a.c -o bare");
	source = sample_source("bare");
	for (int i = 0; i < 1000; i++)
		module_set_find(sample.set, &source, count_and_drop, &indexed);
	worker_pool_wait(sample.pool);
	cr_assert_eq(indexed, 1000);
	cr_assert_eq(index_name_sources(module_index(sample_find(source))), 0);
	cr_assert_eq(sample_counts().indexed, 1);
	cr_assert_leq(sample_counts().searches, 2);
}

Test(module, a_miss_in_a_gap_leaves_the_other_names)
{
	const struct index *index = module_index(sample_find(sample_source("one.so")));

	cr_assert_str_eq(sample_name_at(index, 1), "?");
	cr_assert(sample_defines("one.so", "hidden_one"));
	cr_assert_eq(sample_counts().indexed, 1);
}

Test(module, a_popular_file_needs_no_worker_until_it_is_overwritten)
{
	uint32_t id;

	for (int i = 0; i < 100; i++)
		cr_assert(sample_defines("one.so", "one"));
	cr_assert_lt(sample_counts().searches, 10);
	id = module_id(sample.module);
	sample_run("cp -p two.so one.so");
	cr_assert(sample_defines("one.so", "two"));
	cr_assert_neq(module_id(sample.module), id);
}

Test(module, a_file_that_was_overwritten_since_the_mapping_is_gone)
{
	struct module_source gone = sample_source("one.so"), live = map_here("one.so", 1);

	let_file_time_pass();
	sample_run("cat two.so >one.so");
	cr_assert(sample_defines("one.so", "two"));
	cr_assert_eq(module_state(sample_find(gone)), MODULE_GONE);
	cr_assert_eq(module_state(sample_find(live)), MODULE_GONE);
}

/* Of the same size, times and first page. Only the ctime tells. */
static void make_twin(void)
{
	sample_run("sed s/hidden_one/hidden_new/g one.so >twin && touch -r one.so twin");
	let_file_time_pass();
}

Test(module, a_mapped_file_that_cp_has_overwritten_with_its_twin_is_gone)
{
	struct module_source live;

	make_twin();
	live = map_here("one.so", 1);
	let_file_time_pass();
	sample_run("cp -p twin one.so");
	cr_assert_eq(module_state(sample_find(live)), MODULE_GONE);
	cr_assert(sample_defines("one.so", "hidden_new"));
}

static void keep(void *context, struct module *module)
{
	*(struct module **)context = module;
}

Test(module, so_is_one_that_it_overwrites_between_the_search_and_the_reading)
{
	struct pollfd answer = { .fd = worker_pool_fd(sample.pool), .events = POLLIN };
	struct module_source source;

	make_twin();
	source = sample_source("one.so");
	module_set_find(sample.set, &source, keep, &sample.module);
	cr_assert_eq(poll(&answer, 1, -1), 1);
	sample_run("cp -p twin one.so");
	worker_pool_wait(sample.pool);
	cr_assert_eq(module_state(sample.module), MODULE_GONE);
}

Test(module, another_file_at_the_path_or_at_the_address_is_not_taken)
{
	struct module_source other = map_here("two.so", 1), source = sample_source("one.so");

	sample_run("cp two.so new && mv new one.so");
	source.start = other.start;
	source.end = other.end;
	source.tid = other.tid;
	source.time = clock_monotonic();
	cr_assert_eq(module_state(sample_find(source)), MODULE_GONE);
}

Test(module, a_reused_inode_number_is_not_taken)
{
	struct module_source source = sample_source("one.so");

	let_file_time_pass();
	sample_run("rm one.so && cp two.so one.so");
	/* Where inodes have generations, the file's times need not tell. */
	if (source.inode_generation)
		source.time = clock_monotonic();
	cr_assert_eq(module_state(sample_find(source)), MODULE_GONE);
}

Test(module, a_deleted_file_is_reached_through_its_mapping_even_once_that_is_split)
{
	struct module_source source = map_here("one.so", 2);
	bool may_follow = may_follow_mappings();

	let_file_time_pass();
	cr_assert(!unlink("one.so") && !mprotect((void *)source.start, getpagesize(), PROT_NONE));
	cr_assert_eq(module_state(sample_find(source)),
		     may_follow ? MODULE_INDEXED : MODULE_DENIED);
}

Test(module, a_jits_memory_may_change_after_it_was_mapped)
{
	struct module_source source;
	int fd = open("code", O_WRONLY | O_CREAT, 0600);
	bool may_follow = may_follow_mappings();

	cr_assert(fd >= 0 && write(fd, "some code", 9) == 9);
	source = map_here("code", 1);
	let_file_time_pass();
	cr_assert(!unlink("code") && write(fd, "more code", 9) == 9 && !close(fd));
	cr_assert_eq(module_state(sample_find(source)),
		     may_follow ? MODULE_NOT_ELF : MODULE_DENIED);
	cr_assert_eq(sample_warnings("."), 0);
}

Test(module, a_fifo_is_not_opened)
{
	cr_assert_eq(mkfifo("fifo", 0600), 0);
	cr_assert_eq(module_state(sample_find(sample_source("fifo"))), MODULE_GONE);
}

Test(module, the_vdso_has_names)
{
	const struct index *index =
		module_index(sample_find((struct module_source){ .path = "[vdso]" }));

	cr_assert(index_defines(index, "__vdso_clock_gettime") ||
		  index_defines(index, "__kernel_clock_gettime"));
}

Test(module, a_damaged_file_gets_one_warning_and_another_kind_of_file_none)
{
	sample_run("head -c 40 one.so >stump && head -c -200 one.so >cut");
	for (int i = 0; i < 3; i++) {
		cr_assert_eq(module_state(sample_find(sample_source("stump"))), MODULE_DAMAGED);
		cr_assert_eq(module_state(sample_find(sample_source("a.c"))), MODULE_NOT_ELF);
		cr_assert(sample_defines("cut", "one"));
	}
	cr_assert(sample_warnings("stump") == 1 && sample_warnings("cut is") == 1);
	cr_assert_eq(sample_warnings("."), 2);
}

Test(module, an_enormous_table_costs_a_warning_and_not_the_memory)
{
	/* Says that the section before the last, .strtab, has 256 GiB, and makes room for that. */
	sample_run("printf '\\100' | dd of=one.so bs=1 seek=$(($(stat -c %%s one.so) - 128 + 36)) "
		   "conv=notrunc status=none && truncate -s 257G one.so");
	cr_assert(sample_defines("one.so", "one"));
	cr_assert_eq(sample_warnings("one.so"), 1);
}

Test(module, modules_are_evicted_under_the_budget_but_not_while_held)
{
	struct module *held;

	sample_modules_restart((struct module_config){ .max_idle_bytes = 1 });
	held = module_hold(sample_find(sample_source("one.so")));
	cr_assert(sample_defines("two.so", "two") && sample_defines("one.so", "one"));
	cr_assert_eq(sample.module, held);
	cr_assert_eq(sample_counts().held, 1);
	cr_assert_eq(sample_counts().held_bytes, index_size(module_index(held)));
	module_drop(held);
}

static long open_descriptors(void)
{
	return strtol(sample_run("ls -l /proc/%d/fd | grep -c \"$PWD/copy\" || true", getpid()),
		      NULL, 10);
}

Test(module, many_files_at_once_are_all_indexed_and_none_stays_open)
{
	int indexed = 0;
	char name[16];

	sample_run("tee $(seq -f copy%%g 0 99) <one.so >/dev/null");
	for (int i = 0; i < 100; i++) {
		struct module_source source;

		cr_assert_eq(text_format(name, sizeof(name), "copy%d", i), 0);
		source = sample_source(name);
		module_set_find(sample.set, &source, count_and_drop, &indexed);
	}
	worker_pool_wait(sample.pool);
	cr_assert_eq(indexed, 100);
	cr_assert_eq(open_descriptors(), 0);
}

static void count_answers(void *context, struct module *module)
{
	*(int *)context += 1;
	module_drop(module);
}

Test(module, stopping_the_pool_answers_every_lookup)
{
	struct module_source source = sample_source("one.so");
	int answers = 0;

	for (int i = 0; i < 10; i++)
		module_set_find(sample.set, &source, count_answers, &answers);
	worker_pool_stop(sample.pool);
	sample.pool = NULL;
	cr_assert_eq(answers, 10);
}
