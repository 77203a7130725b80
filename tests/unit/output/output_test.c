#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "output/output.h"
#include "store/store_query.h"

#define NOON (1798200000 * SECOND) /* 2026-12-25 12:00 UTC */
#define PATIENCE_MS 60000

static char folder[] = "/tmp/cprof-test-XXXXXX";

static void enter_folder(void)
{
	cr_assert(mkdtemp(folder) && !chdir(folder) && !setenv("TZ", "UTC", 1));
	tzset();
	(void)signal(SIGPIPE, SIG_IGN);
	(void)signal(SIGXFSZ, SIG_IGN);
	cr_redirect_stderr();
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

static void leave_folder(void)
{
	cr_assert_eq(nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

TestSuite(output, .init = enter_folder, .fini = leave_folder);

/* Ten seconds, with one sample in each of the functions f0, f1 and so on. */
static struct profile *interval(unsigned int number, unsigned int functions)
{
	struct profile *profile = profile_new(PROFILE_CPU);

	cr_assert(profile);
	profile_set_info(profile, &(struct profile_info){ .start = NOON + 10 * SECOND * number,
							  .duration = 10 * SECOND });
	for (unsigned int i = 0; i < functions; i++) {
		struct labels labels = { .of[LABEL_COMM] = profile_add_string(profile, "app", 3) };
		struct sample sample = { .labels = profile_add_labels(profile, &labels),
					 .value = 1 };
		uint32_t frame;
		char name[16];

		(void)text_format(name, sizeof(name), "f%u", i);
		frame = profile_add_frame(
			profile,
			&(struct frame){ .name = profile_add_string(profile, name, strlen(name)) });
		sample.stack = profile_add_stack(profile, &frame, 1);
		profile_add_sample(profile, &sample);
	}
	return profile;
}

static struct output *open_folded(const char *path, const char *store_dir)
{
	struct output_config config = { path, format_by_name("folded"), .modes = 1U << PROFILE_CPU,
					.store_dir = store_dir };
	struct output *output;

	cr_assert_eq(output_open(&config, &output), 0);
	return output;
}

static void expect_text(const char *path, const char *expected)
{
	struct buffer text = {};

	cr_assert_eq(file_read(path, MIB, &text), 0, "%s", path);
	cr_expect_str_eq(text.data, expected, "%s holds %s", path, text.data);
	buffer_free(&text);
}

static void write_once(const char *path, unsigned int functions)
{
	struct output *output = open_folded(path, NULL);

	output_submit(output, interval(0, functions));
	cr_assert_eq(output_close(output, NULL), 0);
}

static bool has_failed(const struct output *output, int timeout_ms)
{
	return poll(&(struct pollfd){ output_failure_fd(output), POLLIN, 0 }, 1, timeout_ms) == 1;
}

static void limit_file_size(rlim_t size)
{
	cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ size, RLIM_INFINITY }), 0);
}

/* Makes the FIFO "fifo" and returns its reading end. */
static int open_fifo(void)
{
	int fd;

	cr_assert_eq(mkfifo("fifo", 0600), 0);
	fd = open("fifo", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	cr_assert(fd >= 0 && !fcntl(fd, F_SETFL, 0) && fcntl(fd, F_SETPIPE_SZ, 4096) > 0);
	return fd;
}

Test(output, a_file_is_untouched_until_there_is_a_profile_even_an_empty_one)
{
	write_once("file", 1);
	cr_assert_eq(output_close(open_folded("file", NULL), NULL), 0);
	expect_text("file", "app;f0 1\n");
	write_once("file", 0);
	expect_text("file", "");
}

Test(output, links_stay_links)
{
	write_once("file", 2);
	cr_assert(!symlink("file", "soft") && !link("file", "hard"));
	write_once("soft", 1);
	expect_text("hard", "app;f0 1\n");
	write_once("hard", 2);
	expect_text("file", "app;f0 1\napp;f1 1\n");
}

Test(output, a_format_that_does_not_stream_gets_the_sum_at_the_end)
{
	struct format whole = *format_by_name("folded");
	struct output *output;

	whole.streams = false;
	cr_assert_eq(
		output_open(&(struct output_config){ .path = "file", .format = &whole }, &output),
		0);
	for (unsigned int i = 0; i < 3; i++)
		output_submit(output, interval(i, i));
	cr_expect_neq(access("file", F_OK), 0);
	cr_assert_eq(output_close(output, NULL), 0);
	expect_text("file", "app;f0 2\napp;f1 1\n");
}

Test(output, a_series_is_named_by_each_start_and_never_replaces_a_file)
{
	struct output *output = open_folded("%Y/%H%M.pb.gz", NULL);

	output_submit(output, interval(0, 1));
	output_submit(output, interval(1, 2));
	output_submit(output, interval(6, 0));
	cr_assert_eq(output_close(output, NULL), 0);
	write_once("%Y/%H%M.pb.gz", 1);
	expect_text("2026/1200.pb.gz", "app;f0 1\n");
	expect_text("2026/1200.1.pb.gz", "app;f0 1\napp;f1 1\n");
	expect_text("2026/1200.2.pb.gz", "app;f0 1\n");
	expect_text("2026/1201.pb.gz", "");
}

Test(output, a_full_disk_fails_for_good_and_leaves_only_whole_intervals)
{
	struct output *output = open_folded("file", NULL);

	limit_file_size(4096);
	output_submit(output, interval(0, 1));
	output_submit(output, interval(1, 2000));
	cr_expect(has_failed(output, PATIENCE_MS));
	cr_expect_eq(output_close(output, NULL), -EFBIG);
	expect_text("file", "app;f0 1\n");
}

Test(output, a_reader_that_leaves_is_noticed_while_nothing_is_written)
{
	int reader = open_fifo();
	struct output *output = open_folded("fifo", NULL);

	cr_expect(!has_failed(output, 0));
	close(reader);
	cr_expect(has_failed(output, 0));
	cr_expect_eq(output_close(output, NULL), -EPIPE);
}

struct tally {
	int fd;
	uint64_t total, lost;
};

static void *count_folded(void *context)
{
	struct tally *tally = context;
	FILE *in = fdopen(tally->fd, "r");
	char line[64];

	while (fgets(line, sizeof(line), in)) {
		uint64_t count = strtoull(strchrnul(line, ' '), NULL, 10);

		tally->total += count;
		tally->lost += strstr(line, PROFILE_LOST) ? count : 0;
	}
	(void)fclose(in);
	return NULL;
}

static void close_while_reading(struct output *output, struct tally *tally)
{
	pthread_t reader;

	cr_assert_eq(pthread_create(&reader, NULL, count_folded, tally), 0);
	cr_expect_eq(output_close(output, NULL), 0);
	cr_assert_eq(pthread_join(reader, NULL), 0);
}

Test(output, a_stalled_reader_loses_nothing_and_does_not_hold_up_the_history)
{
	struct tally tally = { .fd = open_fifo() };
	struct output *output = open_folded("fifo", "history");
	struct store_query query = { .dir = "history", .until = NEVER, .detail = DETAIL_OFFSETS };
	struct output_counts counts[PROFILE_MODE_COUNT] = {};
	struct store_result result;

	for (unsigned int i = 0; i < 20; i++) {
		uint64_t stored = counts[PROFILE_CPU].stored_bytes;

		output_submit(output, interval(i, 1000));
		for (; counts[PROFILE_CPU].stored_bytes == stored; (void)poll(NULL, 0, 1))
			output_counts(output, counts);
	}
	cr_assert_eq(store_query_run(&query, &result), 0);
	cr_expect(profile_total(result.profile) == 20000 && result.timeline.count == 20);
	store_result_free(&result);
	close_while_reading(output, &tally);
	cr_expect(tally.total == 20000 && tally.lost == 0);
}

Test(output, a_backlog_past_its_bound_is_counted_as_lost)
{
	struct tally tally = { .fd = open_fifo() };
	struct output *output = open_folded("fifo", NULL);

	output_submit(output, interval(0, 1000));
	cr_assert_eq(poll(&(struct pollfd){ tally.fd, POLLIN, 0 }, 1, PATIENCE_MS), 1);
	for (unsigned int i = 1; i < 10; i++)
		output_submit(output, interval(i, 1000));
	output_submit(output, interval(10, 300000));
	output_submit(output, interval(11, 77));
	close_while_reading(output, &tally);
	cr_expect(tally.total == 310077 && tally.lost == 77);
}

Test(output, a_pending_signal_ends_the_wait_for_a_stalled_reader)
{
	struct output *output;
	sigset_t signals;

	(void)open_fifo();
	output = open_folded("fifo", NULL);
	output_submit(output, interval(0, 2000));
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	cr_assert(!pthread_sigmask(SIG_BLOCK, &signals, NULL) && !kill(getpid(), SIGINT));
	cr_expect_eq(output_close(output, NULL), -EINTR);
}

Test(output, the_history_counts_what_a_full_disk_refuses_and_then_goes_on)
{
	struct output *output = open_folded(NULL, "history");
	struct output_counts counts[PROFILE_MODE_COUNT] = {};

	limit_file_size(0);
	output_submit(output, interval(0, 3));
	output_submit(output, interval(1, 4));
	for (; counts[PROFILE_CPU].unstored_intervals < 2; (void)poll(NULL, 0, 1))
		output_counts(output, counts);
	limit_file_size(RLIM_INFINITY);
	output_submit(output, interval(2, 5));
	cr_expect(!has_failed(output, 0));
	cr_assert_eq(output_close(output, counts), 0);
	cr_expect(counts[PROFILE_CPU].unstored_intervals == 2 &&
		  counts[PROFILE_CPU].unstored_value == 7);
	cr_expect_gt(counts[PROFILE_CPU].stored_bytes, 0);
}
