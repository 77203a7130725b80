#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/worker/cache_dir.h"
#include "base/worker/memory_file.h"

static char scratch[] = "/tmp/cprof-cache-test-XXXXXX";
static char *dir;

static void enter_scratch(void)
{
	cr_redirect_stderr();
	cr_assert(mkdtemp(scratch) && !chdir(scratch));
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

static void remove_scratch(void)
{
	nftw(scratch, remove_one, 4, FTW_DEPTH | FTW_PHYS);
	free(dir);
}

TestSuite(cache_dir, .init = enter_scratch, .fini = remove_scratch);

static int publish(const char *text)
{
	int fd = memory_file_of(text, strlen(text)), err = cache_dir_publish(dir, "file", fd);

	close(fd);
	return err;
}

static void assert_holds(int fd, const char *expected)
{
	char text[16] = "";

	cr_assert_gt(read(fd, text, sizeof(text) - 1), 0);
	cr_assert_str_eq(text, expected);
	close(fd);
}

Test(cache_dir, is_made_private_with_its_parents)
{
	struct stat status;

	dir = cache_dir_prepare("a/b/");
	cr_assert(dir && dir[0] == '/' && !stat("a/b", &status));
	cr_assert_eq(status.st_mode & 0777, 0700);
}

Test(cache_dir, is_not_used_if_others_can_write_to_it_or_above_it)
{
	cr_assert(!mkdir("open", 0700) && !chmod("open", 0777));
	cr_assert_null(cache_dir_prepare("open"));
	cr_assert_null(cache_dir_prepare("open/below"));
	cr_assert_eq(chmod("open", 01777), 0);
	cr_assert_null(cache_dir_prepare("open"));
	dir = cache_dir_prepare("open/below");
	cr_assert_not_null(dir);
}

Test(cache_dir, publishing_leaves_the_old_file_whole_for_its_readers)
{
	int old;

	dir = cache_dir_prepare("cache");
	cr_assert_eq(publish("old"), 0);
	old = cache_dir_open_file(dir, "file");
	cr_assert_eq(publish("newer"), 0);
	assert_holds(old, "old");
	assert_holds(cache_dir_open_file(dir, "file"), "newer");
}

Test(cache_dir, comes_back_after_it_was_deleted)
{
	dir = cache_dir_prepare("cache");
	cr_assert_eq(rmdir("cache"), 0);
	cr_assert_eq(publish("again"), 0);
	assert_holds(cache_dir_open_file(dir, "file"), "again");
}

Test(cache_dir, opens_no_link_no_fifo_and_no_file_that_others_can_write)
{
	dir = cache_dir_prepare("cache");
	cr_assert_eq(publish("text"), 0);
	cr_assert(!symlink("file", "cache/link") && !mkfifo("cache/fifo", 0600));
	cr_assert_lt(cache_dir_open_file(dir, "link"), 0);
	cr_assert_lt(cache_dir_open_file(dir, "fifo"), 0);
	cr_assert_eq(chmod("cache/file", 0666), 0);
	cr_assert_lt(cache_dir_open_file(dir, "file"), 0);
	cr_assert_lt(cache_dir_open_file(NULL, "file"), 0);
}
