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
#include "push/round.h"
#include "push/stop.h"

#define POLL_PERIOD SECOND
#define FIRST_BACKOFF (250 * MILLISECOND)
#define LONGEST_BACKOFF (30 * SECOND)
#define REFUSALS_LOGGED_A_MINUTE 10

/*
 * Pyroscope answers only when it has stored the profile, twice a second. So where the rest of an
 * interval would take longer than this in single file, requests go together, up to that many bytes.
 */
#define LONGEST_FILE SECOND
#define ROUND_SIZE (256 * KIB)

/* For this long, what lies before the server's window is passed over without asking again. */
#define WINDOW_TRUST MINUTE

/* Failures in a row. A zeroed one stands for none. */
struct outage {
	uint64_t backoff, give_up;
	enum verdict logged_verdict;
	long logged_status;
};

struct pusher {
	const struct pusher_config *config;
	struct client *client;
	struct metrics_file *metrics; /* or NULL */
	struct positions positions, saved_positions;
	struct follower followers[PROFILE_MODE_COUNT];
	struct push_metrics counts, saved_counts;
	uint64_t oldest_end; /* of the interval being sent; 0 for none */

	/* Times of clock_monotonic(). */
	uint64_t next_request, next_metrics, window_expiry, refusals_expiry, next_warning;

	struct outage outage;
	uint64_t latency; /* of late rounds; 0 after a failure */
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

/* Puts the next request off. Returns a logged error if there is to be none. */
static int back_off(struct pusher *pusher, const struct answer *answer, uint64_t started)
{
	const struct pusher_config *config = pusher->config;
	struct outage *outage = &pusher->outage;
	uint64_t now = clock_monotonic();

	if (!outage->backoff)
		*outage = (struct outage){ FIRST_BACKOFF,
					   config->once ? started + config->retry_for : NEVER,
					   VERDICT_ACCEPTED, 0 };
	if (config->once &&
	    (answer->verdict == VERDICT_HOLD || now + answer->retry_after >= outage->give_up))
		return log_error(-EIO, "cannot send to %s: %s; the position is kept",
				 config->client.url, answer->reason);
	if (answer->status != outage->logged_status || answer->verdict != outage->logged_verdict)
		log_warning("cannot send to %s: %s; retrying", config->client.url, answer->reason);
	outage->logged_status = answer->status;
	outage->logged_verdict = answer->verdict;
	pusher->next_request =
		MIN(MAX(pusher->next_request, now + answer->retry_after + jitter(outage->backoff)),
		    outage->give_up);
	outage->backoff = MIN(outage->backoff * 2, LONGEST_BACKOFF);
	pusher->latency = 0;
	return 0;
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

static void settle(struct pusher *pusher, const struct parcel *parcel, const struct answer *answer,
		   struct position *position)
{
	uint64_t now = clock_monotonic();

	round_settle(parcel, position);
	if (answer->verdict == VERDICT_REFUSED) {
		pass_over(pusher, position, parcel->series->labels[SERIES_SERVICE], answer->reason);
		pusher->window_start = request_window_start(answer->reason);
		pusher->window_expiry = now + WINDOW_TRUST;
		return;
	}
	pusher->counts.sent_profiles++;
	pusher->counts.sent_bytes += parcel->request.body.size;
	pusher->counts.last_success = clock_wall();
	if (*answer->reason && now >= pusher->next_warning) {
		log_warning("the server took a profile, and warns: %s", answer->reason);
		pusher->next_warning = now + MINUTE;
	}
}

/* Answers are saved as they come, since one of them may take until the time-out. */
static void post(struct pusher *pusher, const struct round *round, struct answer *answers,
		 struct position *position)
{
	const struct buffer *bodies[CLIENT_MAX_POSTS];

	for (size_t i = 0; i < round->count; i++)
		bodies[i] = &round->parcels[i].request.body;
	client_post(pusher->client, bodies, answers, round->count);
	for (unsigned int waiting = (1U << round->count) - 1; waiting;) {
		unsigned int answered = waiting & ~client_wait(pusher->client);

		for (size_t i = 0; i < round->count; i++)
			if ((answered >> i & 1) && answers[i].verdict < VERDICT_RETRY)
				settle(pusher, &round->parcels[i], &answers[i], position);
		waiting &= ~answered;
		if (waiting && answered)
			save_position(pusher);
	}
}

/* What has failed stays at the position, for the next round. */
static int send_round(struct pusher *pusher, const struct round *round, struct position *position)
{
	struct answer answers[CLIENT_MAX_POSTS];
	const struct answer *worst = NULL;
	uint64_t started, failures = 0;
	int err;

	if (round->parcels->request.is_too_large) {
		settle(pusher, round->parcels,
		       &(struct answer){ VERDICT_REFUSED,
					 .reason = "one stack is over the size limit" },
		       position);
		return 0;
	}
	if (wait_until(pusher, pusher->next_request))
		return -EINTR;
	started = clock_monotonic();
	post(pusher, round, answers, position);
	pusher->next_request = started + round->unpacked * SECOND / pusher->config->rate;
	pusher->latency = (3 * pusher->latency + clock_monotonic() - started) / 4;
	for (const struct answer *answer = answers; answer < answers + round->count; answer++)
		if (answer->verdict >= VERDICT_RETRY &&
		    (!failures++ || answer->verdict > worst->verdict ||
		     answer->retry_after > worst->retry_after))
			worst = answer;
	if (!worst) {
		if (pusher->outage.backoff)
			log_info("%s answers again", pusher->config->client.url);
		pusher->outage = (struct outage){ 0 };
		return 0;
	}
	err = stop_is_requested() ? -EINTR : back_off(pusher, worst, started);
	pusher->counts.retries += err ? 0 : failures;
	return err;
}

static bool is_too_old(const struct pusher *pusher, const struct profile *interval)
{
	return profile_info(interval)->start < pusher->window_start &&
	       clock_monotonic() < pusher->window_expiry;
}

static int send_series(struct pusher *pusher, const struct consignment *consignment,
		       struct position *position)
{
	const struct series_list *list = &consignment->list;
	const struct series *series = round_find_next(list, position);
	int err = 0;

	while (!err && series) {
		size_t left = list->series.items + list->series.count - series;
		bool is_slow = left * pusher->latency > LONGEST_FILE;
		struct round round;

		if (is_too_old(pusher, consignment->interval)) {
			pusher->counts.refused_profiles++;
			position->done |= 1;
			series = round_find_next(list, position);
			continue;
		}
		err = round_make(&round, consignment, series, position,
				 is_slow ? MIN(ROUND_SIZE, pusher->config->rate) : 0);
		err = err ? log_error(err, "cannot encode a profile: %s", strerror(-err)) :
			    send_round(pusher, &round, position);
		round_free(&round);
		series = round_find_next(list, position);
		save_position(pusher);
	}
	return err;
}

/* One that was begun is finished as the same series, whatever the version and the settings are. */
static int send_interval(struct pusher *pusher, struct follower *follower)
{
	const struct pusher_config *config = pusher->config;
	struct consignment consignment = { .protocol = config->client.protocol,
					   .labelling = &config->labelling,
					   .interval = follower->interval };
	struct position *position = follower->position;
	int err;

	if (!position_is_within_interval(position))
		position->splits = config->labelling.splits;
	err = series_list_make(&consignment.list, follower->interval, position->splits);
	err = err ? log_error(err, "cannot split an interval: %s", strerror(-err)) :
		    send_series(pusher, &consignment, position);
	series_list_free(&consignment.list);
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
