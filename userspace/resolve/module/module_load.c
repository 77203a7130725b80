#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/file.h"
#include "base/log.h"
#include "binary/elf/indexer.h"
#include "resolve/module/elf_copy.h"
#include "resolve/module/module_private.h"

/* Past this many, a module that waits holds no descriptor or copy, and its file is found again. */
#define MAX_HOLDING 64

#define MAX_WARNINGS 20

/* The pause before another try is a share of the time for which tries have failed. */
#define RETRY_AGE_SHARE 4
#define RETRY_MIN_PAUSE SECOND
#define RETRY_SOON_MAX_PAUSE (4 * SECOND)
#define RETRY_SPARINGLY_MAX_PAUSE (10 * MINUTE)

/* The longer a module has gone without debug symbols, the less often they are looked for. */
#define RECHECK_MIN_PAUSE SECOND
#define RECHECK_MAX_PAUSE MINUTE
#define RECHECK_AGE_SHARE 8

/* Time for each try that the indexer makes, on a host that is busy. */
#define BUILD_TIMEOUT (6 * INDEXER_CPU_TIME)
#define LINES_BUILD_TIMEOUT (BUILD_TIMEOUT + 3 * INDEXER_LINES_CPU_TIME)

void module_warn(const struct module *module, const char *format, ...)
{
	struct module_set *set = module->set;
	char problem[512];
	va_list args;

	va_start(args, format);
	(void)vsnprintf(problem, sizeof(problem), format, args);
	va_end(args);
	if (set->warnings < MAX_WARNINGS)
		log_warning("%s %s", module->source.path, problem);
	else if (set->warnings == MAX_WARNINGS)
		log_warning("more files have problems; `cprof doctor --pid PID` lists a process's");
	set->warnings += set->warnings <= MAX_WARNINGS;
}

/* The others are everyday, and the summary has them. */
static void warn_of_failure(const struct module *module, const struct module_failure *failure)
{
	if (failure->state == MODULE_DAMAGED || failure->err == -ESTALE)
		module_warn(module, "%s, so its frames have no names; %s", failure->problem,
			    failure->cure);
	else if (failure->state == MODULE_INTERRUPTED)
		module_warn(module, "%s, so its frames have no names until another try works; %s",
			    failure->problem, failure->cure);
}

static void warn_of_flaws(const struct module *module, unsigned int flaws)
{
	if (flaws & INDEX_FLAW_DAMAGED)
		module_warn(module,
			    "is cut short or damaged, so frames in it may lack names or callers; "
			    "reinstall it");
	else if (flaws & INDEX_FLAW_DEBUG_MISMATCH)
		module_warn(module, "has a debug file that is damaged or from another build, "
				    "which was ignored; install the one that matches");
	else if (flaws & INDEX_FLAW_DEBUG_DAMAGED)
		module_warn(module, "has a debug file that is damaged or too large, "
				    "so frames in it may lack names; reinstall that");
	else if (flaws & INDEX_FLAW_DEBUG_DISTRUSTED)
		module_warn(module, "has a debug file that is not trusted, which was ignored; "
				    "give that the same owner, and let nobody else write to it");
	else if (flaws & INDEX_FLAW_NO_LINES)
		module_warn(module, "has DWARF that is damaged, too large, or lacks its dwz file, "
				    "so its frames have no lines; reinstall its debug symbols");
}

static int take_index(struct module *module, const struct worker_message *reply)
{
	const struct module_reply *loaded = reply->data;
	struct module_set *set = module->set;
	struct index *index;
	int err = index_open(reply->fds[0], &index);

	if (err)
		return err;
	warn_of_flaws(module,
		      index_flaws(index) & ~(module->index ? index_flaws(module->index) : 0));
	if (module->index) {
		set->counts.held_bytes -= index_size(module->index);
		index_close(module->index);
		module->id = ++set->last_id;
	}
	module->index = index;
	module->origin = loaded->origin;
	if (loaded->is_partial)
		module_warn(
			module,
			"is indexed without its lines or debug symbols until another try works; %s",
			module->failure->cure);
	module->is_partial = loaded->is_partial;
	set->counts.held_bytes += index_size(index);
	*(loaded->from_cache ? &set->counts.from_cache : &set->counts.indexed) += 1;
	return 0;
}

static void schedule_retry(struct module *module)
{
	uint64_t pause =
		MAX((module->loaded - module->failing_since) / RETRY_AGE_SHARE, RETRY_MIN_PAUSE);

	if (module->failure->retry == MODULE_RETRY_SOON)
		pause = MIN(pause, RETRY_SOON_MAX_PAUSE);
	else if (module->failure->retry == MODULE_RETRY_SPARINGLY)
		pause = MIN(pause, RETRY_SPARINGLY_MAX_PAUSE);
	/* Another process may have a way to the file that this one lacked. */
	else if (module->failure->state == MODULE_GONE || module->failure->state == MODULE_DENIED)
		pause = module->index ? RETRY_SOON_MAX_PAUSE : 0;
	else
		pause = NEVER - module->loaded;
	module->retry_at = module->loaded + pause;
}

bool module_is_due(const struct module *module)
{
	return module->failure && !module->busy && clock_monotonic() >= module->retry_at;
}

static void note_failure(struct module *module, int err)
{
	if (!module->failures++)
		module->failing_since = clock_monotonic();
	module->failure = module_failure_of(err);
}

static void end_reservation(struct module *module)
{
	module->set->copied_bytes -= module->reserved_bytes;
	module->reserved_bytes = 0;
}

static void hold(struct module *module, int fd, uint64_t copied_bytes)
{
	file_close(&module->fd);
	module->set->copied_bytes += copied_bytes - module->copied_bytes;
	module->fd = fd;
	module->copied_bytes = copied_bytes;
}

/* A recheck that fails leaves the index that was there. */
static void conclude(void *context, int err)
{
	struct module *module = context;
	struct lookup *lookup;

	module->loaded = clock_monotonic();
	if (err && err != -EALREADY && err != -ECANCELED) {
		note_failure(module, err);
		if (!module->index && module->warned_of != module->failure)
			warn_of_failure(module, module->failure);
		module->warned_of = module->failure;
	} else if (err != -ECANCELED && !module->is_partial) {
		module->failure = NULL;
		module->failures = 0;
	}
	if (module->failure)
		schedule_retry(module);
	end_reservation(module);
	hold(module, -1, 0);
	module->busy = false;
	module->set->busy_count--;
	while ((lookup = STAILQ_FIRST(&module->waiting))) {
		STAILQ_REMOVE_HEAD(&module->waiting, link);
		lookup_answer(lookup, err == -ECANCELED ? NULL : module);
	}
	module_drop(module);
}

/* A build that fails by cprof's lack of memory may work if it has less to do. */
static unsigned int steps_to_go_without(const struct module *module)
{
	bool wants_less = !module->index && module->failure &&
			  module->failure->state == MODULE_INTERRUPTED &&
			  module->failure->retry == MODULE_RETRY_SPARINGLY;

	return wants_less ? module->failures - 1 : 0;
}

/* One kill may be chance, so the samples that wait get a second try, and then lesser ones. */
static bool tries_again_at_once(const struct module *module, int err)
{
	const struct module_failure *failure = module_failure_of(err);

	return failure->state == MODULE_INTERRUPTED && failure->retry == MODULE_RETRY_SPARINGLY &&
	       !module->index && module->failures < 2U + module->key.lines;
}

static void finish_load(void *context, int status, struct worker_message *reply)
{
	const struct module_reply *answer = reply->data;
	struct module *module = context;
	struct device_turn turn = module->turn;
	struct module_set *set = module->set;

	end_reservation(module);
	if (status == -EINPROGRESS && reply->fd_count) {
		hold(module, reply->fds[--reply->fd_count], answer->copied_bytes);
		module->copy_origin = answer->origin;
	}
	device_gate_leave(&set->gate, &turn, status, reply);
	if (status == -EINPROGRESS) {
		module->turn.lane = module->key.identity.size >= MODULE_LARGE_FILE ?
					    DEVICE_LARGE_BUILD :
					    DEVICE_SMALL_BUILD;
		device_gate_enter(&set->gate, &module->turn);
	} else if (status == -ETIMEDOUT && turn.lane != DEVICE_LIGHT) {
		conclude(module, -ETIME);
	} else if (tries_again_at_once(module, status)) {
		note_failure(module, status);
		device_gate_enter(&set->gate, &module->turn);
	} else {
		conclude(module, status ? status : take_index(module, reply));
	}
}

/* The copies that wait share one budget. Jobs run side by side, so each takes its part first. */
static uint64_t reserve_room(struct module *module)
{
	struct module_set *set = module->set;
	uint64_t size = module->key.identity.size;
	bool stays_in_place = module->fd >= 0 && size >= MODULE_LARGE_FILE;

	if (set->busy_count <= MAX_HOLDING && !stays_in_place)
		module->reserved_bytes = MIN(size, ELF_COPY_MAX_BYTES - set->copied_bytes);
	set->copied_bytes += module->reserved_bytes;
	return module->reserved_bytes;
}

static int start_load(void *context)
{
	struct module *module = context;
	const struct module_set *set = module->set;
	bool heavy = module->turn.lane != DEVICE_LIGHT;
	struct worker_job job = { module_job_load, finish_load, module, MODULE_LIGHT_TIMEOUT,
				  heavy };
	struct module_request request = {
		.key = module->key,
		.origin = module->copied_bytes ? module->copy_origin : module->origin,
		.is_recheck = module->index && !module->is_partial && !heavy,
		.may_build = heavy,
		.trusts_caches = set->config.debuginfod,
		.copy_room = heavy ? ELF_COPY_MAX_BYTES : reserve_room(module),
		.has_copy = module->copied_bytes,
		.go_without = steps_to_go_without(module),
	};
	struct worker_message message = { .data = &request,
					  .fds = { module->fd },
					  .fd_count = module->fd >= 0 };

	if (heavy)
		job.timeout = module->key.lines ? LINES_BUILD_TIMEOUT : BUILD_TIMEOUT;
	message.size = module_request_set(&request, &module->source, set->config.cache_dir);
	return worker_submit(set->pool, &job, &message);
}

void module_load(struct module *module, struct worker_message *found)
{
	struct module_set *set = module->set;

	module_hold(module);
	module->busy = true;
	module->fd = -1;
	if (++set->busy_count <= MAX_HOLDING && found && found->fd_count)
		module->fd = found->fds[--found->fd_count];
	module->turn = (struct device_turn){ .device = module->source.device,
					     .start = start_load,
					     .fail = conclude,
					     .context = module };
	device_gate_enter(&set->gate, &module->turn);
}

void module_recheck_debug(struct module *module)
{
	const struct elf_links *links = &module->origin.links;
	uint64_t now, pause;

	if (module->index && module_is_due(module))
		module_load(module, NULL);
	if (!module->index || module_is_busy(module) || module->failure ||
	    (!links->build_id[0] && !links->debug_name[0]) ||
	    (index_name_sources(module->index) & INDEX_NAMES_DEBUG_FILE))
		return;
	now = clock_monotonic();
	pause = MIN(MAX((now - module->created) / RECHECK_AGE_SHARE, RECHECK_MIN_PAUSE),
		    RECHECK_MAX_PAUSE);
	if (now >= module->loaded + pause)
		module_load(module, NULL);
}
