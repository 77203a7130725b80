#include "resolve/runtime/perf_map.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/retry.h"
#include "base/worker/device_gate.h"
#include "resolve/runtime/perf_map_job.h"

#define MEMORY_BUDGET (512 * MIB)
#define MAX_HELD_FDS 2048
#define MAX_WARNINGS_PER_MINUTE 10
#define LIGHT_TIMEOUT (5 * SECOND)
#define HEAVY_TIMEOUT MINUTE
#define HALF_LINE_PATIENCE SECOND
#define RETRY_AFTER MINUTE /* a map that was over a limit */

struct perf_map_set {
	struct worker_pool *pool;
	struct device_gate gate;
	uint64_t bytes;
	uint64_t spare_fds, reserved_fds;
	uint64_t warnings, warnings_since;
};

/* Most processes have no map, and do without this part. */
struct contents {
	struct perf_map_progress progress;
	struct memory_file layers[PERF_MAP_MAX_LAYERS];
};

struct perf_map {
	struct perf_map_set *set;
	struct runtime_target owner;
	struct perf_map_place place;
	struct device_turn turn;
	struct contents *contents;
	int fds[PERF_MAP_FD_KINDS];
	struct retry retry;
	uint64_t junk_warned;
	enum perf_map_outcome refusal; /* the last that was warned of */
	enum perf_map_state state;
	bool busy, wanted_again, freed, half_line_warned;
	bool is_final; /* it was read after its process had ended */
};

static const char *const refusals[] = {
	[PERF_MAP_IS_SYMLINK] = "it is a symlink; put the file itself there",
	[PERF_MAP_IS_NOT_REGULAR] = "it is not a regular file; remove it",
	[PERF_MAP_HAS_HARD_LINKS] = "it has other hard links; put a copy there",
	[PERF_MAP_HAS_OTHER_OWNER] =
		"it belongs neither to the process's user nor to root; chown or remove it",
	[PERF_MAP_IS_PRIVATE] =
		"it belongs to root, and the process's user may not be able to read it; chown it",
	[PERF_MAP_IS_STALE] =
		"it is stale, left by an earlier process or program with that pid; remove it",
	[PERF_MAP_IS_TOO_LARGE] =
		"it is too large, over 256 MiB or 4 million lines; have the runtime write less",
	[PERF_MAP_IS_OVER_BUDGET] =
		"perf maps already take 512 MiB of memory; profile fewer processes at once",
	[PERF_MAP_IS_DENIED] = "cprof may not read it; run as root or with CAP_DAC_READ_SEARCH",
	[PERF_MAP_TIMED_OUT] = "its file system does not answer",
};

struct perf_map_set *perf_map_set_new(struct worker_pool *pool)
{
	struct perf_map_set *set = calloc(1, sizeof(*set));
	struct rlimit files;

	if (!set)
		return NULL;
	set->pool = pool;
	if (!getrlimit(RLIMIT_NOFILE, &files))
		set->spare_fds = MIN(files.rlim_cur / 4, MAX_HELD_FDS);
	set->reserved_fds = set->spare_fds / 2;
	return set;
}

void perf_map_set_free(struct perf_map_set *set)
{
	if (set)
		device_gate_free(&set->gate);
	free(set);
}

struct perf_map *perf_map_new(struct perf_map_set *set)
{
	struct perf_map *map = malloc(sizeof(*map));

	if (map)
		*map = (struct perf_map){ .set = set, .fds = { -1, -1, -1, -1 } };
	return map;
}

static void keep_layers(struct perf_map *map, uint32_t count)
{
	for (uint32_t i = count; map->contents && i < PERF_MAP_MAX_LAYERS; i++) {
		map->set->bytes -= map->contents->layers[i].size;
		memory_file_unmap(&map->contents->layers[i]);
	}
}

static void drop_contents(struct perf_map *map)
{
	keep_layers(map, 0);
	free(map->contents);
	map->contents = NULL;
}

/* Holds the descriptor at `offered`, which may be NULL, in place of the one before. */
static void hold_fd(struct perf_map *map, enum perf_map_fd kind, int *offered)
{
	/* Processes that were never seen in JIT code get only the first half of the budget. */
	bool deserves = kind != PERF_MAP_FD_ROOT || map->owner.runs_jit_code;

	map->set->spare_fds += map->fds[kind] >= 0;
	file_close(&map->fds[kind]);
	if (!offered || map->set->spare_fds <= (deserves ? 0 : map->set->reserved_fds))
		return;
	map->set->spare_fds--;
	map->fds[kind] = *offered;
	*offered = -1;
}

/* Those of a reply, or none. */
static void hold_fds(struct perf_map *map, const struct worker_message *reply)
{
	for (enum perf_map_fd kind = 0; kind < PERF_MAP_FD_LAYER; kind++)
		hold_fd(map, kind, reply ? perf_map_job_fd(reply, kind) : NULL);
}

static void ignore_reply(void *context __attribute__((unused)), int status __attribute__((unused)),
			 struct worker_message *reply __attribute__((unused)))
{
}

/* Lets go of a container that has ended, so that its file systems and their devices are freed. */
static void release(struct perf_map *map)
{
	struct worker_job job = { .run = perf_map_job_release,
				  .done = ignore_reply,
				  .timeout = LIGHT_TIMEOUT };
	struct worker_message request = { .fds = { map->fds[PERF_MAP_FD_NAMESPACE] },
					  .fd_count = 1 };

	if (request.fds[0] >= 0)
		(void)worker_submit(map->set->pool, &job, &request);
	hold_fds(map, NULL);
}

void perf_map_free(struct perf_map *map)
{
	if (!map)
		return;
	drop_contents(map);
	hold_fds(map, NULL);
	map->freed = true;
	if (!map->busy)
		free(map);
}

/* Anybody can make processes with bad maps, and must not fill the log by it. */
static bool may_warn(struct perf_map_set *set)
{
	uint64_t now = clock_monotonic();

	if (!set->warnings || now > set->warnings_since + MINUTE) {
		set->warnings_since = now;
		set->warnings = 0;
	}
	if (++set->warnings == MAX_WARNINGS_PER_MINUTE + 1)
		log_warning("more perf maps have faults; at most %d a minute are told",
			    MAX_WARNINGS_PER_MINUTE);
	return set->warnings <= MAX_WARNINGS_PER_MINUTE;
}

/* The names that were read before go too: the process may since have put other code there. */
static void refuse(struct perf_map *map, enum perf_map_outcome refusal, const char *reason)
{
	drop_contents(map);
	map->state = PERF_MAP_REFUSED;
	if (refusal != map->refusal && may_warn(map->set))
		log_warning("ignoring /tmp/perf-%d.map of pid %d%s: %s", map->owner.inner_pid,
			    map->owner.pid, refusal == PERF_MAP_FAILED ? " for now" : "", reason);
	map->refusal = refusal;
}

static void fail(struct perf_map *map, int err)
{
	enum perf_map_outcome refusal = PERF_MAP_FAILED;

	if (err == -EACCES || err == -EPERM)
		refusal = PERF_MAP_IS_DENIED;
	else if (err == -EFBIG)
		refusal = PERF_MAP_IS_TOO_LARGE;
	else if (err == -ENOSPC)
		refusal = PERF_MAP_IS_OVER_BUDGET;
	else if (err == -ETIMEDOUT)
		refusal = PERF_MAP_TIMED_OUT;
	if (err == -EFBIG || err == -ENOSPC)
		map->retry.time = clock_monotonic() + RETRY_AFTER;
	if (refusal != PERF_MAP_FAILED)
		refuse(map, refusal, refusals[refusal]);
	else if (retry_note_failure(&map->retry))
		refuse(map, refusal, retry_cause(err));
	else
		map->wanted_again = true;
}

/* Once, and again whenever there is ten times as much. */
static void warn_of_junk(struct perf_map *map)
{
	const struct perf_map_progress *progress = &map->contents->progress;
	uint64_t junk = perf_map_job_total(progress).junk;

	if (!junk || junk < 10 * map->junk_warned || !may_warn(map->set))
		return;
	map->junk_warned = junk;
	log_warning("/tmp/perf-%d.map of pid %d: skipped %" PRIu64
		    " junk line%s; the form is START SIZE NAME, in hex",
		    map->owner.inner_pid, map->owner.pid, junk, junk == 1 ? "" : "s");
}

/* While a line is being written, it is no fault that it lacks its end. */
static void warn_of_half_line(struct perf_map *map)
{
	const struct perf_map_progress *progress = map->contents ? &map->contents->progress : NULL;

	if (!progress || map->half_line_warned ||
	    perf_map_job_total(progress).size == progress->size ||
	    (map->place.lives && clock_wall() < progress->written_at + HALF_LINE_PATIENCE) ||
	    !may_warn(map->set))
		return;
	map->half_line_warned = true;
	log_warning(
		"/tmp/perf-%d.map of pid %d: its last line does not count until a newline ends it",
		map->owner.inner_pid, map->owner.pid);
}

static int take_layer(struct perf_map *map, const struct perf_map_progress *progress, int fd)
{
	struct memory_file *layer;
	int err;

	if (!map->contents)
		map->contents = calloc(1, sizeof(*map->contents));
	if (!map->contents)
		return -ENOMEM;
	keep_layers(map, progress->layer_count - 1);
	layer = &map->contents->layers[progress->layer_count - 1];
	err = memory_file_map(fd, layer);
	map->set->bytes += layer->size;
	if (err || map->set->bytes > MEMORY_BUDGET) {
		drop_contents(map);
		return err ? err : -ENOSPC;
	}
	map->contents->progress = *progress;
	map->state = PERF_MAP_READ;
	warn_of_junk(map);
	return 0;
}

static void start_reading(struct perf_map *map, enum device_lane lane);

static int take_reply(struct perf_map *map, const struct worker_message *reply)
{
	const struct perf_map_job *job = reply->data;

	map->place = job->place;
	hold_fds(map, reply);
	switch (job->outcome) {
	case PERF_MAP_NOT_FOUND:
		map->state = map->contents ? PERF_MAP_READ : PERF_MAP_ABSENT;
		return 0;
	case PERF_MAP_UNCHANGED:
		return 0;
	case PERF_MAP_NEW_LAYER:
		return take_layer(map, &job->progress, *perf_map_job_fd(reply, PERF_MAP_FD_LAYER));
	case PERF_MAP_NEEDS_HEAVY_JOB:
		start_reading(map, DEVICE_LARGE_BUILD);
		return 0;
	default:
		refuse(map, job->outcome, refusals[job->outcome]);
		return 0;
	}
}

static void finish_reading(struct perf_map *map, int status, const struct worker_message *reply)
{
	const struct perf_map_job *job = reply && !status ? reply->data : NULL;
	int err;

	map->busy = false;
	if (map->freed) {
		free(map);
		return;
	}
	err = job ? take_reply(map, reply) : status;
	if (err && err != -ECANCELED)
		fail(map, err);
	if (!err && job && job->outcome != PERF_MAP_NEEDS_HEAVY_JOB) {
		map->retry = (struct retry){ 0 };
		if (job->owner.end_time || job->owner.leader_exited)
			release(map);
		map->is_final = job->owner.end_time;
	}
	warn_of_half_line(map);
	if (map->wanted_again && !map->busy)
		start_reading(map, DEVICE_LIGHT);
}

static void job_done(void *context, int status, struct worker_message *reply)
{
	struct perf_map *map = context;

	device_gate_leave(&map->set->gate, &map->turn, status, reply);
	finish_reading(map, status, reply);
}

static void job_not_started(void *context, int err)
{
	finish_reading(context, err, NULL);
}

static int start_job(void *context)
{
	struct perf_map *map = context;
	bool heavy = map->turn.lane != DEVICE_LIGHT;
	struct perf_map_job data = { .owner = map->owner, .place = map->place, .is_heavy = heavy };
	struct worker_message request = { .data = &data };
	struct worker_job job = { .run = perf_map_job_run,
				  .done = job_done,
				  .context = map,
				  .timeout = heavy ? HEAVY_TIMEOUT : LIGHT_TIMEOUT,
				  .heavy = heavy };

	if (map->freed)
		return -ECANCELED;
	map->wanted_again = false;
	if (map->contents)
		data.progress = map->contents->progress;
	perf_map_job_pack(&request, map->fds);
	return worker_submit(map->set->pool, &job, &request);
}

/* The device of a process's /tmp can't be learned safely, so its mount namespace stands for it. */
static void start_reading(struct perf_map *map, enum device_lane lane)
{
	map->wanted_again = false;
	if (map->is_final || !retry_is_due(&map->retry))
		return;
	map->busy = true;
	map->turn = (struct device_turn){ .device = map->owner.mount_namespace,
					  .lane = lane,
					  .start = start_job,
					  .fail = job_not_started,
					  .context = map };
	device_gate_enter(&map->set->gate, &map->turn);
}

void perf_map_refresh(struct perf_map *map, const struct runtime_target *owner)
{
	map->owner = *owner;
	map->wanted_again = true;
	if (!map->busy)
		start_reading(map, DEVICE_LIGHT);
}

bool perf_map_is_busy(const struct perf_map *map)
{
	return map->busy;
}

bool perf_map_holds_mounts(const struct perf_map *map)
{
	return map->busy || map->fds[PERF_MAP_FD_ROOT] >= 0;
}

enum perf_map_state perf_map_state(const struct perf_map *map)
{
	return map->state;
}

uint64_t perf_map_written_at(const struct perf_map *map)
{
	return map->contents ? map->contents->progress.written_at : 0;
}

bool perf_map_find(const struct perf_map *map, uint64_t address, struct runtime_symbol *symbol)
{
	for (uint32_t i = map->contents ? map->contents->progress.layer_count : 0; i-- > 0;)
		if (perf_map_layer_find(&map->contents->layers[i], address, symbol))
			return true;
	return false;
}
