#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "base/file.h"
#include "base/worker/metrics_file.h"

static char folder[] = "/tmp/cprof-test-XXXXXX";

static void enter_folder(void)
{
	cr_assert(mkdtemp(folder) && !chdir(folder));
}

/* It fails if anything but these names was left behind. */
static void leave_folder(void)
{
	(void)unlink("file");
	(void)unlink("other");
	cr_assert_eq(rmdir(folder), 0);
}

static void expect_text(const char *path, const char *expected)
{
	struct buffer text = {};

	cr_assert_eq(file_read(path, MIB, &text), 0);
	cr_expect_str_eq(text.data, expected);
	buffer_free(&text);
}

TestSuite(atomic_file, .init = enter_folder, .fini = leave_folder);

Test(atomic_file, the_old_file_stands_until_the_commit_and_passes_on_its_mode)
{
	struct atomic_file file;
	struct stat status;

	cr_assert(!atomic_file_write("file", "old", 3, ATOMIC_FILE_SYNC) && !chmod("file", 0604));
	cr_assert(!atomic_file_open(&file, "file") && !file_write_all(file.fd, "new", 3));
	expect_text("file", "old");
	cr_assert_eq(atomic_file_commit(&file, "file", 0), 0);
	atomic_file_close(&file);
	expect_text("file", "new");
	cr_expect(!stat("file", &status) && (status.st_mode & ACCESSPERMS) == 0604);
}

Test(atomic_file, what_is_not_committed_leaves_nothing)
{
	struct atomic_file file;

	cr_assert(!atomic_file_open(&file, "file") && !file_write_all(file.fd, "new", 3));
	atomic_file_close(&file);
	cr_expect_neq(access("file", F_OK), 0);
}

Test(atomic_file, a_name_that_is_to_be_kept_is_refused_and_another_can_be_tried)
{
	struct atomic_file file;

	cr_assert_eq(atomic_file_write("file", "old", 3, 0), 0);
	cr_assert(!atomic_file_open(&file, "file") && !file_write_all(file.fd, "new", 3));
	cr_expect_eq(atomic_file_commit(&file, "file", ATOMIC_FILE_KEEP), -EEXIST);
	cr_expect_eq(atomic_file_commit(&file, "other", ATOMIC_FILE_KEEP), 0);
	atomic_file_close(&file);
	expect_text("file", "old");
	expect_text("other", "new");
}

Test(atomic_file, a_link_is_neither_followed_nor_replaced)
{
	cr_assert(!atomic_file_write("other", "old", 3, 0) && !symlink("other", "file"));
	cr_expect_eq(atomic_file_write("file", "new", 3, 0), -ENOTSUP);
	expect_text("file", "old");
}

Test(atomic_file, only_a_regular_file_is_replaced)
{
	cr_assert_eq(mkfifo("file", 0600), 0);
	cr_expect_eq(atomic_file_write("file", "new", 3, 0), -ENOTSUP);
	cr_expect_eq(atomic_file_write("./", "new", 3, 0), -EISDIR);
	cr_expect_eq(atomic_file_write("missing/file", "new", 3, 0), -ENOENT);
}

Test(atomic_file, metrics_are_saved_as_prometheus_text_with_foreign_labels_escaped)
{
	struct metrics metrics = {};
	struct metrics_file *file;

	metrics_add(&metrics, METRIC_GAUGE, "a_seconds", "Say \"a\\b\".", 0.25);
	metrics_declare(&metrics, METRIC_COUNTER, "b_total", "B.");
	metrics_value(&metrics, "cause", "\"\\\n\xff\xc3\xa9", 123456789012);
	cr_assert_eq(metrics_file_open("file", &file), 0);
	metrics_file_save(file, &metrics);
	metrics_file_close(file);
	expect_text("file", "# HELP a_seconds Say \"a\\\\b\".\n"
			    "# TYPE a_seconds gauge\n"
			    "a_seconds 0.25\n"
			    "# HELP b_total B.\n"
			    "# TYPE b_total counter\n"
			    "b_total{cause=\"\\\"\\\\\\n?\xc3\xa9\"} 123456789012\n");
}
