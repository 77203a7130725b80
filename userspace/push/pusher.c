#include "push/pusher.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/log.h"
#include "push/follower.h"
#include "push/push_metrics.h"
#include "push/stop.h"

#define POLL_PERIOD SECOND
#define FIRST_BACKOFF (250 * MILLISECOND)
#define LONGEST_BACKOFF (30 * SECOND)
#define REFUSALS_LOGGED_A_MINUTE 10

/* For this long, what lies before the server's window is passed over without asking again. */
#define WINDOW_TRUST MINUTE

struct pusher {
	const struct pusher_config *config;
	struct client *client;
	struct metrics_file *metrics; /* or NULL */
	struct positions positions, saved_positions;
	struct follower followers[PROFILE_MODE_COUNT];
	struct push_metrics counts, saved_counts;
	uint64_t oldest_end; /* of the interval being sent; 0 for none */

	/* Times of clock_monotonic(). */
	uint64_t next_request, next_metrics, window_expiry, refusals_expiry;

	uint64_t window_start;
	unsigned int refusals_logged;
	bool state_failed;
};

static void save_position(struct pusher *pusher)
{
	const char *path = pusher->config->state_path;
	int err;

	if (positions_equal(&pusher->positions, &pusher->saved_positions))
		return;
	err = positions_save(&pusher->positions, path);
	if (err && !pusher->state_failed)
		log_warning("cannot write %s: %s; trying on", path, strerror(-err));
	pusher->state_failed = err != 0;
	if (!err)
		pusher->saved_positions = pusher->positions;
}

static void update_counts(struct pusher *pusher)
{
	struct push_metrics *counts = &pusher->counts;
	uint64_t now = clock_wall();

	counts->behind = pusher->oldest_end ? now - MIN(now, pusher->oldest_end) : 0;
	counts->deleted_segments = counts->damaged_segments = 0;
	for (size_t mode = 0; mode < PROFILE_MODE_COUNT; mode++) {
		counts->deleted_segments += pusher->followers[mode].deleted_segments;
		counts->damaged_segments += pusher->followers[mode].damaged_segments;
	}
}

static void save_metrics(struct pusher *pusher)
{
	update_counts(pusher);
	if (!memcmp(&pusher->counts, &pusher->saved_counts, sizeof(pusher->counts)))
		metrics_file_tick(pusher->metrics);
	else
		push_metrics_save(&pusher->counts, pusher->metrics);
	pusher->saved_counts = pusher->counts;
}

/* Keeps the metrics fresh meanwhile. Gives -EINTR when it is time to stop. */
static int wait_until(struct pusher *pusher, uint64_t deadline)
{
	do {
		if (clock_monotonic() >= pusher->next_metrics) {
			save_metrics(pusher);
			pusher->next_metrics = clock_monotonic() + POLL_PERIOD;
		}
		if (!stop_sleep_until(MIN(deadline, pusher->next_metrics)))
			return -EINTR;
	} while (clock_monotonic() < deadline);
	return 0;
}

/* Between a half and the whole, so that a fleet does not come back in step. */
static uint64_t jitter(uint64_t delay)
{
	return delay - hash_word(clock_monotonic()) % (delay / 2 + 1);
}

/* Posts until the server has accepted or refused the profile. */
static int deliver(struct pusher *pusher, const struct request *request, struct answer *answer)
{
	const struct pusher_config *config = pusher->config;
	uint64_t backoff = FIRST_BACKOFF, give_up = NEVER;
	enum verdict logged_verdict = VERDICT_ACCEPTED;
	long logged_status = -1;

	while (!wait_until(pusher, pusher->next_request)) {
		uint64_t started = clock_monotonic(), now;

		client_post(pusher->client, &request->body, answer);
		pusher->next_request = started + request->unpacked * SECOND / config->rate;
		if (answer->verdict == VERDICT_ACCEPTED || answer->verdict == VERDICT_REFUSED) {
			if (logged_status >= 0)
				log_info("%s answers again", config->client.url);
			return 0;
		}
		if (stop_is_requested())
			break;
		now = clock_monotonic();
		if (config->once && give_up == NEVER)
			give_up = started + config->retry_for;
		if (config->once &&
		    (answer->verdict == VERDICT_HOLD || now + answer->retry_after >= give_up))
			return log_error(-EIO, "cannot send to %s: %s; the position is kept",
					 config->client.url, answer->reason);
		if (answer->status != logged_status || answer->verdict != logged_verdict)
			log_warning("cannot send to %s: %s; retrying", config->client.url,
				    answer->reason);
		logged_status = answer->status;
		logged_verdict = answer->verdict;
		pusher->counts.retries++;
		pusher->next_request =
			MIN(MAX(pusher->next_request, now + answer->retry_after + jitter(backoff)),
			    give_up);
		backoff = MIN(backoff * 2, LONGEST_BACKOFF);
	}
	return -EINTR;
}

static void pass_over(struct pusher *pusher, const struct position *position, const char *service,
		      const char *reason)
{
	uint64_t now = clock_monotonic();

	pusher->counts.refused_profiles++;
	if (now >= pusher->refusals_expiry) {
		pusher->refusals_expiry = now + MINUTE;
		pusher->refusals_logged = 0;
	}
	if (++pusher->refusals_logged <= REFUSALS_LOGGED_A_MINUTE)
		log_warning("the profile of %s in interval %" PRIu64
			    " of %s is refused, and passed over: %s",
			    service, position->intervals + 1, position->segment.name, reason);
	if (pusher->refusals_logged == REFUSALS_LOGGED_A_MINUTE)
		log_warning("further refusals in this minute are only counted");
}

static int send_request(struct pusher *pusher, const struct request *request,
			const struct position *position)
{
	struct answer answer = { VERDICT_REFUSED, .reason = "one stack is over the size limit" };
	int err = request->is_too_large ? 0 : deliver(pusher, request, &answer);

	if (err)
		return err;
	if (answer.verdict == VERDICT_REFUSED) {
		pass_over(pusher, position, request->service, answer.reason);
		pusher->window_start = request_window_start(answer.reason);
		pusher->window_expiry = clock_monotonic() + WINDOW_TRUST;
		return 0;
	}
	pusher->counts.sent_profiles++;
	pusher->counts.sent_bytes += request->body.size;
	pusher->counts.last_success = clock_wall();
	return 0;
}

static bool is_too_old(const struct pusher *pusher, const struct profile *interval)
{
	return profile_info(interval)->start < pusher->window_start &&
	       clock_monotonic() < pusher->window_expiry;
}

static int send_series(struct pusher *pusher, struct follower *follower,
		       const struct series_list *list)
{
	struct position *position = follower->position;
	const struct series_stack *stacks = list->stacks.items;
	int err = 0;

	while (!err && position->stacks < list->stacks.count) {
		size_t at = position->stacks;
		bool starts_service = !at || stacks[at].service != stacks[at - 1].service;
		struct request request;

		if (starts_service)
			position->parts = 0;
		if (is_too_old(pusher, follower->interval)) {
			position->stacks++;
			pusher->counts.refused_profiles += starts_service;
			continue;
		}
		err = request_make(&request, follower->interval, list, position,
				   &pusher->config->labels);
		err = err ? log_error(err, "cannot encode a profile: %s", strerror(-err)) :
			    send_request(pusher, &request, position);
		buffer_free(&request.body);
		if (!err) {
			position->stacks += request.stacks;
			position->parts++;
			save_position(pusher);
		}
	}
	return err;
}

static int send_interval(struct pusher *pusher, struct follower *follower)
{
	struct series_list list = { 0 };
	int err = series_list_make(&list, follower->interval);

	err = err ? log_error(err, "cannot split an interval: %s", strerror(-err)) :
		    send_series(pusher, follower, &list);
	array_free(&list.stacks);
	if (!err)
		follower_advance(follower);
	return err;
}

/* Sets *oldest to the mode whose next interval ends first, or to NULL if none waits. */
static int find_oldest(struct pusher *pusher, struct follower **oldest)
{
	*oldest = NULL;
	pusher->oldest_end = 0;
	for (size_t mode = 0; mode < PROFILE_MODE_COUNT; mode++) {
		struct follower *follower = &pusher->followers[mode];
		const struct profile_info *info;
		int err = follower_load(follower);

		if (err)
			return err;
		info = follower->interval ? profile_info(follower->interval) : NULL;
		if (info && (!*oldest || info->start + info->duration < pusher->oldest_end)) {
			*oldest = follower;
			pusher->oldest_end = info->start + info->duration;
		}
	}
	return 0;
}

static int follow(struct pusher *pusher)
{
	for (;;) {
		struct follower *oldest;
		int err = find_oldest(pusher, &oldest);

		if (!err && oldest) {
			err = send_interval(pusher, oldest) ?: wait_until(pusher, 0);
		} else if (!err) {
			if (pusher->config->once)
				return 0;
			save_position(pusher);
			err = wait_until(pusher, clock_monotonic() + POLL_PERIOD);
		}
		if (err)
			return err == -EINTR ? 0 : err;
	}
}

/* The service may be started before the agent has ever run. */
static int check_files(const struct pusher *pusher)
{
	const struct pusher_config *config = pusher->config;
	int dir_fd, err;

	push_metrics_save(&pusher->counts, pusher->metrics);
	err = metrics_file_check(pusher->metrics);
	if (err)
		return err;
	if (!config->once && access(config->store_dir, F_OK) && errno == ENOENT) {
		log_warning("there is no history in %s yet: waiting for one", config->store_dir);
		return 0;
	}
	dir_fd = segment_reader_open_dir(config->store_dir);
	err = MIN(dir_fd, 0);
	file_close(&dir_fd);
	return err;
}

static int run(struct pusher *pusher)
{
	const struct push_metrics *counts = &pusher->counts;
	int err;

	pusher->saved_positions = pusher->positions;
	for (size_t mode = 0; mode < PROFILE_MODE_COUNT; mode++)
		pusher->followers[mode] =
			(struct follower){ .dir = pusher->config->store_dir,
					   .mode = mode,
					   .position = &pusher->positions.modes[mode] };
	err = follow(pusher);
	save_position(pusher);
	save_metrics(pusher);
	for (size_t mode = 0; mode < PROFILE_MODE_COUNT; mode++)
		follower_free(&pusher->followers[mode]);
	if (!err)
		log_info("profiles sent: %" PRIu64 " (%" PRIu64 " bytes), refused: %" PRIu64
			 "; retries: %" PRIu64,
			 counts->sent_profiles, counts->sent_bytes, counts->refused_profiles,
			 counts->retries);
	return err ?: pusher->state_failed ? -EIO : 0;
}

int pusher_run(const struct pusher_config *config)
{
	struct pusher pusher = { .config = config };
	int lock_fd, err = metrics_file_open(config->metrics_path, &pusher.metrics);

	if (!err)
		err = client_open(&config->client, &pusher.client) ?: check_files(&pusher);
	lock_fd = err ?: positions_open(&pusher.positions, config->state_path);
	err = lock_fd < 0 ? lock_fd : run(&pusher);
	file_close(&lock_fd);
	client_close(pusher.client);
	metrics_file_close(pusher.metrics);
	return err;
}
