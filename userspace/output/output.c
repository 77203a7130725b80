/* The output and each mode's history have a thread, so that a stall of one spares the others. */
#include "output/output.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/shortage.h"
#include "output/output_queue.h"
#include "output/output_sink.h"
#include "profile/merge.h"
#include "profile/timed_samples.h"

struct output {
	struct output_sink *sink;
	struct output_queue *sink_queue; /* NULL if all is written at the end */
	struct format_options options;
	const struct filter *filter;
	struct profile *sum; /* of what is to be written at the end */
	struct timed_samples timed; /* of that sum, for a page */
	bool is_page;

	struct store_writer *stores[PROFILE_MODE_COUNT];
	struct output_queue *store_queues[PROFILE_MODE_COUNT];
	struct output_counts counts[PROFILE_MODE_COUNT];
	pthread_mutex_t counts_lock;
	int store_error; /* the last */

	atomic_int error; /* the first that is for good */
	int event_fd, epoll_fd;
};

static void fail(struct output *output, int err)
{
	int none = 0;

	if (atomic_compare_exchange_strong(&output->error, &none, err))
		(void)eventfd_write(output->event_fd, 1);
}

static void write_interval(void *context, const struct profile *profile, uint64_t intervals)
{
	struct output *output = context;
	int err;

	(void)intervals;
	if (output->error)
		return;
	err = output_sink_write(output->sink, &output->options, NULL, profile);
	if (err)
		fail(output, err);
}

static void store_interval(void *context, const struct profile *profile, uint64_t intervals)
{
	struct output *output = context;
	struct store_writer *store = output->stores[profile_info(profile)->mode];
	struct output_counts *counts = &output->counts[profile_info(profile)->mode];
	int64_t bytes = store_writer_append(store, profile);

	pthread_mutex_lock(&output->counts_lock);
	counts->history = store_writer_state(store);
	if (bytes >= 0) {
		counts->stored_bytes += bytes;
	} else {
		output->store_error = (int)bytes;
		counts->unstored_intervals += intervals;
		counts->unstored_value += profile_total(profile);
	}
	pthread_mutex_unlock(&output->counts_lock);
}

static int watch(const struct output *output, int fd, uint32_t events)
{
	struct epoll_event event = { .events = events };

	return epoll_ctl(output->epoll_fd, EPOLL_CTL_ADD, fd, &event) ? -errno : 0;
}

static int watch_for_failure(struct output *output)
{
	int pipe_fd = output->sink ? output_sink_pipe(output->sink) : -1, err;

	output->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	output->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (output->event_fd < 0 || output->epoll_fd < 0)
		return -errno;
	err = watch(output, output->event_fd, EPOLLIN);
	/* A pipe that has lost its reader reports an error without being asked for any event. */
	return err || pipe_fd < 0 ? err : watch(output, pipe_fd, 0);
}

static int start(struct output *output)
{
	const struct output_consumer sink = { "the output", write_interval, output };
	const struct output_consumer store = { "the history's disk", store_interval, output };
	int err = watch_for_failure(output);

	if (!err && output->sink && output_sink_takes_intervals(output->sink))
		err = output_queue_start(&sink, &output->sink_queue);
	for (enum profile_mode mode = 0; !err && mode < PROFILE_MODE_COUNT; mode++)
		if (output->stores[mode])
			err = output_queue_start(&store, &output->store_queues[mode]);
	if (err)
		return log_error(
			err, "can't start writing (%s): %s", strerror(-err),
			shortage_cure(
				err,
				"allow more threads with `ulimit -u`, or more memory with `ulimit -v`"));
	return 0;
}

int output_open(const struct output_config *config, struct output **out)
{
	struct output *output = calloc(1, sizeof(*output));
	int err = 0;

	if (!output)
		return log_out_of_memory();
	output->options = config->options;
	output->is_page = config->format == format_by_name("html");
	output->options.filter = config->filter;
	output->filter = filter_is_set(config->filter) ? config->filter : NULL;
	pthread_mutex_init(&output->counts_lock, NULL);
	output->event_fd = output->epoll_fd = -1;
	if (config->path)
		err = output_sink_open(config->path, config->format, &output->sink);
	mode_set_for_each(mode, config->store_dir ? config->modes : 0) {
		const struct store_writer_config store = { .dir = config->store_dir,
							   .mode = mode,
							   .retain = config->retain };

		err = err ?: store_writer_open(&store, &output->stores[mode]);
		if (!err)
			output->counts[mode].history = store_writer_state(output->stores[mode]);
	}
	if (!err)
		err = start(output);
	if (err)
		(void)output_close(output, NULL);
	else
		*out = output;
	return err;
}

static int add_to_sum(struct output *output, struct profile *profile)
{
	int err;

	if (!output->sum && !output->is_page) {
		output->sum = profile;
		return 0;
	}
	if (!output->sum && (output->sum = profile_new(profile_info(profile)->mode))) {
		timed_samples_watch(&output->timed, output->sum, TIMED_PAIRS_LIVE);
		output->options.timed = &output->timed;
	}
	err = output->sum ? profile_merge(output->sum, profile, NULL) : -ENOMEM;
	if (!err && output->is_page)
		err = timed_samples_end_interval(&output->timed, profile_info(profile));
	profile_free(profile);
	return err;
}

static int submit_to_sink(struct output *output, struct profile *profile)
{
	return output->sink_queue ? output_queue_add(output->sink_queue, profile) :
				    add_to_sum(output, profile);
}

static int submit_copy_to_sink(struct output *output, const struct profile *profile)
{
	struct profile *copy = profile_new(profile_info(profile)->mode);

	if (copy && !profile_merge(copy, profile, output->filter))
		return submit_to_sink(output, copy);
	profile_free(copy);
	return -ENOMEM;
}

void output_submit(struct output *output, struct profile *profile)
{
	struct output_queue *store_queue = output->store_queues[profile_info(profile)->mode];
	int err = 0;

	if (output->sink && !store_queue && !output->filter) {
		err = submit_to_sink(output, profile);
	} else {
		if (output->sink)
			err = submit_copy_to_sink(output, profile);
		if (!store_queue)
			profile_free(profile);
		else if (output_queue_add(store_queue, profile))
			err = -ENOMEM;
	}
	if (err && !output->error)
		fail(output,
		     log_error(
			     err,
			     "can't keep the profile: %s; write it as it comes, with -i and a format that streams",
			     strerror(-err)));
}

int output_failure_fd(const struct output *output)
{
	return output->epoll_fd;
}

void output_counts(struct output *output, struct output_counts counts[PROFILE_MODE_COUNT])
{
	pthread_mutex_lock(&output->counts_lock);
	memcpy(counts, output->counts, sizeof(output->counts));
	pthread_mutex_unlock(&output->counts_lock);
}

int output_close(struct output *output, struct output_counts counts[PROFILE_MODE_COUNT])
{
	bool has_stored = false;
	int err;

	for (enum profile_mode mode = 0; mode < PROFILE_MODE_COUNT; mode++) {
		output_queue_stop(output->store_queues[mode]);
		output->counts[mode].history = store_writer_close(output->stores[mode]);
		has_stored |= output->counts[mode].stored_bytes > 0;
	}
	output_queue_stop(output->sink_queue);
	if (output->sum)
		write_interval(output, output->sum, 1);
	if (counts)
		output_counts(output, counts);
	err = output->error;
	if (!err && poll(&(struct pollfd){ .fd = output->epoll_fd, .events = POLLIN }, 1, 0) > 0)
		err = -EPIPE;
	/* A history with gaps is still a result. One that took nothing is none. */
	if (!err && !has_stored)
		err = output->store_error;

	output_sink_close(output->sink);
	profile_free(output->sum);
	timed_samples_free(&output->timed);
	file_close(&output->event_fd);
	file_close(&output->epoll_fd);
	free(output);
	return err;
}
