/* A history in a folder of its own, its writer, and what was logged. */
#pragma once

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "profile/merge.h"
#include "store/segment.h"
#include "store/store_query.h"
#include "store/store_writer.h"
#include "tests/unit/random_profile.h"

#define NOON (1798200000 * SECOND)
#define STEP (10 * SECOND)

static char folder[] = "/tmp/cprof-test-XXXXXX";
static struct store_writer *writer;
static struct segment_list listed;
static struct profile *stored; /* the sum of all that was appended */

static inline void set_up(void)
{
	cr_assert(mkdtemp(folder) && !chdir(folder));
	cr_assert_geq(dup2(memfd_create("log", 0), STDERR_FILENO), 0);
	stored = profile_new(PROFILE_CPU);
}

static inline int remove_entry(const char *path, const struct stat *status, int type,
			       struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

static inline void remove_tree(const char *path)
{
	cr_assert_eq(nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS), 0);
}

static inline void tear_down(void)
{
	store_writer_close(writer);
	profile_free(stored);
	array_free(&listed.segments);
	remove_tree(folder);
}

/* How many lines were logged since the last call. Each must hold `word`. */
static inline size_t logged(const char *word)
{
	struct buffer text = {};
	size_t count = 0;

	cr_assert(!lseek(STDERR_FILENO, 0, SEEK_SET) && !file_read_fd(STDERR_FILENO, MIB, &text));
	cr_assert(!lseek(STDERR_FILENO, 0, SEEK_SET) && !ftruncate(STDERR_FILENO, 0));
	for (char *rest, *line = strtok_r(text.data, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest), count++)
		cr_expect(strstr(line, word), "%s", line);
	buffer_free(&text);
	return count;
}

static inline void restart(uint64_t retain, uint64_t retain_size)
{
	const struct store_writer_config config = { "a/history",
						    PROFILE_CPU,
						    { .age = retain, .size = retain_size } };

	store_writer_close(writer);
	cr_assert_eq(store_writer_open(&config, &writer), 0);
}

static inline int64_t append(uint64_t start, size_t samples)
{
	struct profile *interval = random_profile(start, PROFILE_CPU, start, samples);
	int64_t result = store_writer_append(writer, interval);

	if (result > 0)
		cr_assert_eq(profile_merge(stored, interval, NULL), 0);
	profile_free(interval);
	return result;
}

static inline size_t list_segments(void)
{
	int fd = open("a/history", O_RDONLY);

	cr_assert_eq(segment_list_read_all(fd, PROFILE_CPU, &listed), 0);
	close(fd);
	return listed.segments.count;
}

static inline const char *segment_path(size_t index)
{
	static char path[PATH_MAX];

	cr_assert_gt(list_segments(), index);
	(void)snprintf(path, sizeof(path), "a/history/%s", listed.segments.items[index].name);
	return path;
}

static inline struct store_result query(uint64_t since, uint64_t until, const struct filter *filter)
{
	struct store_query asked = { "a/history", PROFILE_CPU, since,
				     until,	  filter,      .detail = DETAIL_OFFSETS };
	struct store_result result;

	cr_assert_eq(store_query_run(&asked, &result), 0);
	return result;
}

static inline size_t intervals_between(uint64_t since, uint64_t until)
{
	struct store_result result = query(since, until, NULL);
	size_t count = result.timeline.count;

	store_result_free(&result);
	return count;
}

static inline void expect_history(const struct profile *expected)
{
	struct store_result result = query(0, NEVER, NULL);

	cr_assert(profiles_equal(result.profile, expected));
	store_result_free(&result);
}

static inline void append_to_file(const char *path, const void *data, size_t size)
{
	int fd = open(path, O_WRONLY | O_APPEND | O_CREAT, 0600);

	cr_assert(!file_write_all(fd, data, size) && !close(fd));
}
