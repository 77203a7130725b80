#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/file_copy.h"
#include "base/text.h"
#include "resolve/runtime/perf_map_layer.h"

/* The test's own process stands for the runtime, under an inner pid that no process can have. */
static struct worker_pool *pool;
static struct perf_map_set *set;
static struct perf_map *map;
static struct runtime_target owner;
static char path[64];
static int warnings, real_stderr;

static void start(void)
{
	struct stat namespace;

	cr_assert_eq(worker_pool_start(&pool), 0);
	cr_assert_eq(stat("/proc/self/ns/mnt", &namespace), 0);
	set = perf_map_set_new(pool);
	map = perf_map_new(set);
	owner = (struct runtime_target){ .pid = getpid(),
					 .tid = getpid(),
					 .inner_pid = 100000000 + getpid(),
					 .uid = getuid(),
					 .mount_namespace = namespace.st_ino,
					 .start_time = clock_monotonic(),
					 .runs_jit_code = true };
	cr_assert_eq(text_format(path, sizeof(path), "/tmp/perf-%d.map", owner.inner_pid), 0);
	unlink(path);
	real_stderr = dup(STDERR_FILENO);
	warnings = memfd_create("warnings", 0);
}

static void stop(void)
{
	worker_pool_stop(pool);
	perf_map_free(map);
	perf_map_set_free(set);
	unlink(path);
}

TestSuite(perf_map, .init = start, .fini = stop);

static void refresh(void)
{
	dup2(warnings, STDERR_FILENO);
	perf_map_refresh(map, &owner);
	worker_pool_wait(pool);
	dup2(real_stderr, STDERR_FILENO);
}

static void put(int flags, const char *text)
{
	int fd = open(path, O_WRONLY | O_CREAT | flags, 0644);

	cr_assert_eq(file_write_all(fd, text, strlen(text)), 0);
	close(fd);
}

static void append(const char *text)
{
	put(O_APPEND, text);
	refresh();
}

static void rewrite(const char *text)
{
	put(O_TRUNC, text);
	refresh();
}

/* "name+offset", or "" */
static const char *name_at(uint64_t address)
{
	static char text[PERF_MAP_MAX_NAME + 32];
	struct runtime_symbol symbol;

	if (!perf_map_find(map, address, &symbol))
		return "";
	cr_assert_eq(text_format(text, sizeof(text), "%.*s+%" PRIu64, (int)symbol.name_size,
				 symbol.name, address - symbol.start),
		     0);
	return text;
}

static const char *warned(void)
{
	static char text[4096];

	text[MAX(pread(warnings, text, sizeof(text) - 1, 0), 0)] = '\0';
	return text;
}

static void assert_refused(const char *why)
{
	refresh();
	refresh();
	cr_assert_eq(perf_map_state(map), PERF_MAP_REFUSED);
	cr_assert_str_eq(name_at(0x1000), "");
	cr_assert(strstr(warned(), path) && strstr(warned(), why), "%s", warned());
	cr_assert_eq(strchr(warned(), '\n'), strrchr(warned(), '\n'), "it warned twice");
}

Test(perf_map, is_absent_without_a_word_until_it_appears)
{
	refresh();
	cr_assert_eq(perf_map_state(map), PERF_MAP_ABSENT);
	append("1000 10 JS:*f a.js; x]: 1\n");
	cr_assert_eq(perf_map_state(map), PERF_MAP_READ);
	cr_assert_str_eq(name_at(0x100f), "JS:*f a.js; x]: 1+15");
	cr_assert_str_eq(name_at(0xfff), "");
	cr_assert_str_eq(name_at(0x1010), "");
	cr_assert_str_eq(warned(), "");
}

Test(perf_map, takes_every_spelling_and_counts_junk)
{
	append("\xef\xbb\xbf"
	       "0x1A00 0X10 a b\r\n"
	       "\r\n"
	       "  1b00\t \t10\tc \n"
	       "junk\n"
	       "1c00 10\n"
	       "1c00 10 \r\n"
	       "-1 10 negative\n"
	       "10000000000001c00 10 too long\n"
	       "ffffffffffffffff 2000 wraps\n"
	       "1a00 0 empty\n");
	cr_assert_str_eq(name_at(0x1a00), "a b+0");
	cr_assert_str_eq(name_at(0x1b01), "c+1");
	cr_assert_str_eq(name_at(0x1c00), "");
	cr_assert_not_null(strstr(warned(), "6 junk lines"), "%s", warned());
}

Test(perf_map, waits_for_the_end_of_a_line)
{
	append("1000 10 whole\n2000 10 ha");
	cr_assert_str_eq(name_at(0x2000), "");
	append("lf\n");
	cr_assert_str_eq(name_at(0x2000), "half+0");
}

Test(perf_map, an_enclosing_entry_covers_what_a_newer_one_leaves)
{
	append("1000 100 outer\n1040 10 inner\n10f0 20 across\n");
	cr_assert_str_eq(name_at(0x103f), "outer+63");
	cr_assert_str_eq(name_at(0x1040), "inner+0");
	cr_assert_str_eq(name_at(0x1050), "outer+80");
	cr_assert_str_eq(name_at(0x10f0), "across+0");
}

Test(perf_map, agrees_with_painting_each_line_over_the_last_as_it_grows)
{
	enum {
		SPACE = 50000,
		ROUNDS = 40
	};
	static struct {
		unsigned int line, start;
	} painted[SPACE];
	struct buffer text = { 0 };
	unsigned int seed = 1, line = 0;
	char expected[64];

	for (int round = 0; round < ROUNDS; round++) {
		buffer_resize(&text, 0);
		for (int count = 1 + rand_r(&seed) % 900; count; count--) {
			unsigned int size = rand_r(&seed) % (count % 50 ? 20 : 900);
			unsigned int from = rand_r(&seed) % (SPACE - size);

			buffer_printf(&text, "%x %x f%u\n", from, size, ++line);
			for (unsigned int i = from; i < from + size; i++) {
				painted[i].line = line;
				painted[i].start = from;
			}
		}
		append(text.data);
		for (unsigned int i = round; i < SPACE; i += 97) {
			(void)text_format(expected, sizeof(expected), "f%u+%u", painted[i].line,
					  i - painted[i].start);
			cr_assert_str_eq(name_at(i), painted[i].line ? expected : "");
		}
	}
	buffer_free(&text);
}

Test(perf_map, notices_a_rewrite_in_place_at_any_size)
{
	rewrite("1000 10 first\n2000 10 gone\n");
	rewrite("1000 10 other\n3000 10 same\n");
	cr_assert_str_eq(name_at(0x1000), "other+0");
	cr_assert_str_eq(name_at(0x2000), "");
	rewrite("1000 10 longer\n4000 10 than\n5000 10 before\n");
	cr_assert_str_eq(name_at(0x1000), "longer+0");
	cr_assert_str_eq(name_at(0x3000), "");
	rewrite("");
	cr_assert_str_eq(name_at(0x1000), "");
}

Test(perf_map, follows_a_large_map_and_notices_its_rewrite)
{
	struct buffer text = { 0 };

	for (unsigned int i = 0; text.size < 5 * MIB; i++)
		buffer_printf(&text, "%x 10 old%0100u\n", 0x1000 + 16 * i, i);
	append(text.data);
	append("10 10 appended\n");
	cr_assert(text_starts_with(name_at(0x1000), "old"));
	cr_assert_str_eq(name_at(0x10), "appended+0");
	strstr(text.data, "old")[0] = 'b';
	buffer_append_string(&text, "10 10 appended\n20 10 and more\n");
	rewrite(text.data);
	cr_assert(text_starts_with(name_at(0x1000), "bld"));
	buffer_free(&text);
}

Test(perf_map, reads_a_deleted_map_to_its_end_and_then_its_replacement)
{
	int tmp = open("/tmp", O_PATH);

	append("1000 10 first\n");
	put(O_APPEND, "2000 10 last\n");
	unlink(path);
	refresh();
	/* On a mount of its own, the map is not held, so that umount can succeed. */
	cr_assert_str_eq(name_at(0x2000), file_mount_is_permanent(tmp) ? "last+0" : "");
	close(tmp);
	append("2000 10 replaced\n");
	cr_assert_str_eq(name_at(0x1000), "");
	cr_assert_str_eq(name_at(0x2000), "replaced+0");
}

Test(perf_map, leaves_alone_what_the_next_process_with_the_pid_wrote)
{
	append("1000 10 ours\n");
	owner.end_time = clock_monotonic();
	usleep(50 * 1000);
	rewrite("1000 10 theirs\n");
	cr_assert_str_eq(name_at(0x1000), "ours+0");
}

Test(perf_map, refuses_a_map_from_before_the_process_until_it_is_rewritten)
{
	struct timespec long_ago[2] = { { .tv_sec = 1000000000 }, { .tv_sec = 1000000000 } };

	put(0, "1000 10 stale\n");
	cr_assert_eq(utimensat(AT_FDCWD, path, long_ago, 0), 0);
	assert_refused("earlier process");
	rewrite("1000 10 fresh\n");
	cr_assert_str_eq(name_at(0x1000), "fresh+0");
}

Test(perf_map, refuses_a_fifo_without_waiting_for_a_writer)
{
	cr_assert_eq(mkfifo(path, 0600), 0);
	assert_refused("not a regular file");
}

Test(perf_map, refuses_a_symlink)
{
	cr_assert_eq(symlink("elsewhere", path), 0);
	assert_refused("symlink");
}

Test(perf_map, drops_a_map_that_outgrows_the_limit)
{
	append("1000 10 f\n");
	cr_assert_eq(truncate(path, PERF_MAP_MAX_SIZE + 1), 0);
	assert_refused("256 MiB");
}

Test(perf_map, may_be_freed_while_it_is_read_or_waits_its_turn)
{
	put(0, "1000 10 f\n");
	for (int i = 0; i < 10; i++) {
		perf_map_refresh(map, &owner);
		cr_assert(perf_map_is_busy(map));
		perf_map_free(map);
		map = perf_map_new(set);
	}
	refresh();
	cr_assert_str_eq(name_at(0x1000), "f+0");
}

Test(perf_map, a_last_line_that_stays_unfinished_gets_one_warning)
{
	static const char words[] = "until a newline ends it\n";

	append("1000 10 whole\n2000 10 half");
	owner.end_time = clock_monotonic();
	refresh();
	refresh();
	cr_assert_str_eq(name_at(0x2000), "");
	cr_assert_not_null(strstr(warned(), words));
	cr_assert_str_eq(strstr(warned(), words), words);
}

static ssize_t read_fickle(void *readings, char *out, size_t size)
{
	return snprintf(out, size, "1000 10 reading_%d\n", ++*(int *)readings);
}

static int seek_anywhere(void *cookie __attribute__((unused)),
			 off64_t *offset __attribute__((unused)), int from __attribute__((unused)))
{
	return 0;
}

Test(perf_map, makes_no_layer_of_a_text_that_changes_between_its_readings)
{
	int readings = 0;
	FILE *in = fopencookie(&readings, "r",
			       (cookie_io_functions_t){ read_fickle, .seek = seek_anywhere });
	FILE *out = fopen("/dev/null", "we");
	struct perf_map_lines lines;

	cr_assert_eq(perf_map_layer_write(out, in, strlen("1000 10 reading_1\n"), &lines), -ESTALE);
	cr_assert_eq(readings, 2);
	cr_assert_eq(fclose(in) + fclose(out), 0);
}
