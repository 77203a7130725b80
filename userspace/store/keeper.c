#include "store/keeper.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/options/parse.h"
#include "base/options/time_parse.h"
#include "base/stall.h"
#include "base/table.h"
#include "base/worker/sandbox.h"
#include "store/summarizer.h"
#include "store/summary.h"

#define CACHES (1U << SEGMENT_SUMMARY | 1U << SEGMENT_DAY)

#define JOB_MEMORY GIB
#define JOB_TIME MINUTE
#define FINISH_TIME MINUTE /* systemd waits for 90 s */
#define FINISH_STEP (250 * MILLISECOND)

/* After this long it reads the folder even if that seems unchanged, and tries again what failed. */
#define REVIEW_TIME (10 * MINUTE)

struct keeper {
	const char *path;
	enum profile_mode mode;
	const struct retention *retention;
	struct store_state state;

	struct segment_list list;
	uint64_t listed; /* the folder's time of change; 0 to read it again */
	uint64_t next_review, next_size_warning; /* uptimes */
	size_t unsummarized; /* segments, at the last look */
	uint64_t unchecked; /* a cache may be missing if its place_of() is lower */
	struct table unfit; /* the sequence numbers of those that could not be made coarser */
	bool is_failing, has_failed_job;
	bool needs_room; /* the disk was too full to make a segment coarser */

	struct summarizer job;
	pid_t child; /* or 0 */
	int child_fd;
};

struct keeper *keeper_new(const char *path, enum profile_mode mode,
			  const struct retention *retention)
{
	struct keeper *keeper = malloc(sizeof(*keeper));

	if (keeper)
		*keeper = (struct keeper){ .path = path, .mode = mode, .retention = retention };
	return keeper;
}

/* The history reaches back as far as no segment is missing. */
static void measure(struct keeper *keeper)
{
	struct store_state *state = &keeper->state;
	uint64_t next = 0;

	state->start = state->bytes = 0;
	array_for_each(segment, &keeper->list.segments) {
		if (segment_level(segment) >= SEGMENT_LEVELS)
			continue;
		if (!state->start || segment->sequence != next)
			state->start = segment->start.wall;
		next = segment->sequence + 1;
		state->bytes += segment->size;
	}
}

void keeper_look(struct keeper *keeper, int dir_fd)
{
	if (!segment_list_read_all(dir_fd, keeper->mode, &keeper->list))
		measure(keeper);
}

/* Deletes the files with these bits, the caches first, so that they never stand alone. */
static int delete_files(struct keeper *keeper, int dir_fd, const struct segment *segment,
			unsigned int files)
{
	for (enum segment_file file = SEGMENT_FILES; file--;) {
		if (!(files >> file & 1))
			continue;
		if (unlinkat(dir_fd, segment_file_name(segment, file).text, 0) && errno != ENOENT)
			return -errno;
		keeper->listed = 0;
	}
	return 0;
}

static int list_segments(struct keeper *keeper, int dir_fd)
{
	size_t count = 0, unsummarized = 0;
	int err = segment_list_read_all(dir_fd, keeper->mode, &keeper->list);

	array_for_each(segment, &keeper->list.segments) {
		unsummarized += !segment_level(segment) && !(segment->files >> SEGMENT_SUMMARY & 1);
		if (segment_level(segment) < SEGMENT_LEVELS)
			keeper->list.segments.items[count++] = *segment;
		else
			(void)delete_files(keeper, dir_fd, segment, segment->files);
	}
	keeper->list.segments.count = count;
	if (unsummarized > keeper->unsummarized)
		keeper->unchecked = NEVER;
	keeper->unsummarized = unsummarized;
	return err;
}

/* Between two files, all that changes is the size of the writer's own. */
static int refresh(struct keeper *keeper, int dir_fd, const struct segment *own, uint64_t uptime)
{
	struct segment_list *list = &keeper->list;
	struct stat status;
	int err;

	if (uptime >= keeper->next_review) {
		keeper->next_review = uptime + REVIEW_TIME;
		keeper->listed = 0;
		keeper->unchecked = NEVER;
		keeper->has_failed_job &= keeper->unfit.count > 0;
		table_free(&keeper->unfit);
	}
	if (fstat(dir_fd, &status))
		return -errno;
	if (own && keeper->listed == file_modified(&status) && list->segments.count &&
	    !strcmp(list->segments.items[list->segments.count - 1].name, own->name)) {
		list->segments.items[list->segments.count - 1].size = own->size;
		return 0;
	}
	keeper->listed = file_modified(&status);
	err = list_segments(keeper, dir_fd);
	if (err)
		keeper->listed = 0;
	return err;
}

static void warn_of_size(struct keeper *keeper, const struct moment *now)
{
	const struct retention_bounds *bounds = &keeper->retention->bounds;
	uint64_t reach = now->wall - MIN(now->wall, keeper->state.start);
	uint64_t unit = reach >= 2 * HOUR ? HOUR : (reach >= 2 * MINUTE ? MINUTE : SECOND);

	/* Earlier runs' segments are no measure of what such a bound leaves. */
	if (bounds->size_spares_earlier || now->uptime < keeper->next_size_warning)
		return;
	keeper->next_size_warning = now->uptime + DAY;
	log_warning(
		"the history in %s has filled --retain-size %s, so it reaches back only %s, to %s: raise that size to keep more",
		keeper->path, parse_spell_size(bounds->size).text,
		parse_spell_duration(MAX(reach - reach % unit, unit)).text,
		time_parse_spell(keeper->state.start).text);
}

/* A segment that could not be deleted counts as kept. Returns the last error. */
static int delete_segments(struct keeper *keeper, int dir_fd)
{
	size_t count = 0;
	int err = 0;

	array_for_each(segment, &keeper->list.segments) {
		bool goes = segment->verdict >= SEGMENT_PAST_AGE;
		int failure = goes ? delete_files(keeper, dir_fd, segment, segment->files) : 0;

		err = failure ?: err;
		if (!goes || failure)
			keeper->list.segments.items[count++] = *segment;
		else if (segment->verdict == SEGMENT_PAST_AGE)
			keeper->state.deleted_by_age++;
		else
			keeper->state.deleted_by_size++;
	}
	keeper->list.segments.count = count;
	return err;
}

/* Gives up the caches, or else the oldest segment alone. That may leave room for the others. */
static void make_room(struct keeper *keeper, int dir_fd, const struct moment *now)
{
	bool has_room = false;

	array_for_each(segment, &keeper->list.segments) {
		has_room |= segment->files >= 1U << SEGMENT_LEVELS &&
			    !delete_files(keeper, dir_fd, segment, CACHES);
		segment->can_coarsen = false;
	}
	retention_judge(keeper->retention, now, &keeper->list);
	array_for_each(segment, &keeper->list.segments) {
		if (segment->verdict != SEGMENT_PAST_SIZE)
			continue;
		segment->verdict = has_room ? SEGMENT_KEEP : SEGMENT_PAST_SIZE;
		has_room = true;
	}
	/* If nothing can be deleted, another try would fail too. */
	if (delete_segments(keeper, dir_fd) || !has_room)
		(void)table_put(&keeper->unfit, keeper->job.source.segment.sequence, keeper);
	keeper->listed = 0;
	keeper->needs_room = false;
}

/* Returns the segment that has to become coarser, or NULL. */
static const struct segment *apply_retention(struct keeper *keeper, int dir_fd,
					     const struct segment *own)
{
	struct moment now = retention_now();
	uint64_t deleted_by_size = keeper->state.deleted_by_size;
	int err = refresh(keeper, dir_fd, own, now.uptime);

	now.boot = keeper->retention->opened.boot;
	if (!err && keeper->needs_room) {
		make_room(keeper, dir_fd, &now);
		err = refresh(keeper, dir_fd, own, now.uptime);
	}
	if (err)
		keeper->list.segments.count = 0;
	array_for_each(segment, &keeper->list.segments)
		segment->can_coarsen = !table_get(&keeper->unfit, segment->sequence);
	if (!err) {
		retention_judge(keeper->retention, &now, &keeper->list);
		err = delete_segments(keeper, dir_fd);
		measure(keeper);
	}
	if (keeper->state.deleted_by_size > deleted_by_size)
		warn_of_size(keeper, &now);
	if (err && !keeper->is_failing)
		log_warning("cannot delete old segments in %s: %s", keeper->path, strerror(-err));
	keeper->is_failing = err != 0;
	array_for_each(segment, &keeper->list.segments)
		if (segment->verdict == SEGMENT_COARSEN)
			return segment;
	return NULL;
}

static bool lacks_cache(const struct keeper *keeper, int dir_fd, const struct segment *segment,
			enum segment_file cache)
{
	struct summary_file file = { .fd = -1 };
	struct day day;
	bool lacks;

	if (cache == SEGMENT_SUMMARY)
		return !segment_level(segment) && !summary_is_fresh(dir_fd, segment);
	day = day_at(&keeper->list, segment);
	lacks = day.count && day_open(&day, dir_fd, &file);
	file_close(&file.fd);
	return lacks;
}

static uint64_t place_of(const struct segment *segment, enum segment_file cache)
{
	return 2 * segment->sequence + (cache == SEGMENT_SUMMARY);
}

/* The latest first, as queries ask for them most. The very last is still being written. */
static const struct segment *find_missing(struct keeper *keeper, int dir_fd,
					  enum segment_file *cache)
{
	for (size_t i = keeper->list.segments.count; i > 1 && keeper->unchecked; i--) {
		const struct segment *segment = &keeper->list.segments.items[i - 2];

		for (*cache = SEGMENT_SUMMARY; *cache < SEGMENT_FILES; ++*cache) {
			if (place_of(segment, *cache) >= keeper->unchecked)
				continue;
			keeper->unchecked = place_of(segment, *cache);
			if (lacks_cache(keeper, dir_fd, segment, *cache))
				return segment;
		}
	}
	keeper->unchecked = 0;
	return NULL;
}

static void end_job(struct keeper *keeper, int dir_fd, int err)
{
	const struct segment *segment = &keeper->job.source.segment;
	enum segment_file target = keeper->job.target;

	err = err ?: summarizer_commit(&keeper->job, dir_fd);
	keeper->listed = 0;
	if (target < SEGMENT_LEVELS && err != -ECANCELED) {
		err = err ?: delete_files(keeper, dir_fd, segment, CACHES | ((1U << target) - 1));
		keeper->state.coarsened += !err;
		keeper->needs_room = err == -ENOSPC || err == -EDQUOT;
		if (err && !keeper->needs_room)
			(void)table_put(&keeper->unfit, segment->sequence, keeper);
		if (err && !keeper->has_failed_job)
			log_warning(
				"cannot make %s coarser (%s), so older history may be deleted to fit the size",
				keeper->job.source.path,
				err == -ECHILD || err == -EINTR || err == -EFAULT ?
					"the child process failed" :
					strerror(-err));
		keeper->has_failed_job |= err != 0;
	}
	summarizer_close(&keeper->job);
}

static void reap(struct keeper *keeper, int dir_fd, bool cancels)
{
	int err;

	if (cancels)
		kill(keeper->child, SIGKILL);
	err = sandbox_finish(keeper->child);
	keeper->child = 0;
	file_close(&keeper->child_fd);
	end_job(keeper, dir_fd, cancels && err ? -ECANCELED : err);
}

/* The size bound must hold on a busy host too, so only a cache has the lowest priority. */
static void start_job(struct keeper *keeper, int dir_fd, const struct segment *segment,
		      enum segment_file target)
{
	int err =
		summarizer_open(&keeper->job, dir_fd, keeper->path, &keeper->list, segment, target);
	const struct sandbox_job job = { .run = summarizer_run,
					 .context = &keeper->job,
					 .fds = keeper->job.fds,
					 .fd_count = keeper->job.fd_count,
					 .max_memory = JOB_MEMORY,
					 .max_cpu_time = JOB_TIME,
					 .max_output = GIB,
					 .is_background = target >= SEGMENT_LEVELS };
	pid_t child;

	/* A parent that ignores it is told no status. */
	(void)signal(SIGCHLD, SIG_DFL);
	child = err ?: sandbox_start(&job);
	if (child < 0) {
		end_job(keeper, dir_fd, child);
		return;
	}
	keeper->child = child;
	keeper->child_fd = (int)syscall(SYS_pidfd_open, child, 0);
	if (keeper->child_fd < 0)
		reap(keeper, dir_fd, job.is_background);
}

/* Returns whether work is left. */
static bool work(struct keeper *keeper, int dir_fd, const struct segment *own, uint64_t deadline)
{
	for (;;) {
		const struct segment *segment = apply_retention(keeper, dir_fd, own);
		struct pollfd child = { .fd = keeper->child_fd, .events = POLLIN };
		enum segment_file cache;

		if (keeper->child && segment && keeper->job.target >= SEGMENT_LEVELS) {
			keeper->unchecked = NEVER;
			reap(keeper, dir_fd, true);
		} else if (keeper->child) {
			if (poll(&child, 1, clock_timeout_ms(deadline)) <= 0)
				return true;
			reap(keeper, dir_fd, false);
		} else if (segment) {
			start_job(keeper, dir_fd, segment, segment_level(segment) + 1);
		} else if (own && (segment = find_missing(keeper, dir_fd, &cache))) {
			start_job(keeper, dir_fd, segment, cache);
		} else {
			return false;
		}
		if (!keeper->child && clock_monotonic() > deadline + SECOND)
			return true;
	}
}

void keeper_work(struct keeper *keeper, int dir_fd, const struct segment *own, uint64_t patience)
{
	work(keeper, dir_fd, own, clock_monotonic() + patience);
}

void keeper_finish(struct keeper *keeper, int dir_fd)
{
	uint64_t deadline = clock_monotonic() + FINISH_TIME;

	if (keeper->child)
		reap(keeper, dir_fd, true);
	/* A run that has stored nothing leaves the history as it is. */
	while (keeper->next_review && work(keeper, dir_fd, NULL, clock_monotonic() + FINISH_STEP) &&
	       clock_monotonic() < deadline && !stall_is_interrupted())
		log_progress("making old history coarser, to fit --retain-size");
	log_progress_clear();
	if (keeper->child)
		reap(keeper, dir_fd, true);
}

struct store_state keeper_state(const struct keeper *keeper)
{
	return keeper->state;
}

void keeper_free(struct keeper *keeper)
{
	if (!keeper)
		return;
	array_free(&keeper->list.segments);
	table_free(&keeper->unfit);
	free(keeper);
}
