#include <errno.h>

#include "base/file.h"
#include "base/log.h"
#include "binary/indexer.h"
#include "resolve/module_private.h"

/* Past this many, a module that waits holds no descriptors, and its file is found again. */
#define MAX_HOLDING 64

#define LARGE_FILE (8 * MIB)
#define MAX_WARNINGS 20
#define RETRY_AFTER (10 * SECOND)

/* Time for each try that the indexer makes, on a host that is busy. */
#define BUILD_TIMEOUT (6 * INDEXER_CPU_TIME)
#define LINES_BUILD_TIMEOUT (BUILD_TIMEOUT + 3 * INDEXER_LINES_CPU_TIME)

enum module_state module_state_of(int err)
{
	switch (err) {
	case -EACCES:
	case -EPERM:
		return MODULE_DENIED;
	case -EILSEQ:
		return MODULE_NOT_ELF;
	case -ETIMEDOUT:
		return MODULE_TIMED_OUT;
	case -ENOEXEC:
	case -EBADMSG:
	case -EFAULT:
	case -EFBIG:
	case -ESTALE:
		return MODULE_DAMAGED;
	default:
		return MODULE_GONE;
	}
}

static void warn(const struct module *module, const char *problem)
{
	struct module_set *set = module->set;

	if (set->warnings > MAX_WARNINGS)
		return;
	if (set->warnings++ < MAX_WARNINGS)
		log_warning("%s %s", module->source.path, problem);
	else
		log_warning("more files have problems; `cprof doctor --pid PID` lists a process's");
}

static void warn_of_failure(const struct module *module, int err)
{
	if (err == -ESTALE)
		warn(module, "changed while it was read, so its frames have no names; "
			     "replace files in use by renaming");
	else if (err == -EFBIG)
		warn(module, "is too large to index, so its frames have no names; "
			     "strip it of symbols that are not needed");
	else if (err == -ECHILD)
		warn(module, "was not read, since the sandbox for that could not start; "
			     "let cprof fork and use seccomp");
	else if (module_state_of(err) == MODULE_DAMAGED)
		warn(module, "is a damaged ELF file, so its frames have no names; reinstall it");
}

static void warn_of_flaws(const struct module *module, unsigned int flaws)
{
	if (flaws & INDEX_FLAW_DAMAGED)
		warn(module, "is cut short or damaged, so frames in it may lack names or callers; "
			     "reinstall it");
	else if (flaws & INDEX_FLAW_DEBUG_MISMATCH)
		warn(module, "has a debug file that is damaged or from another build, "
			     "which was ignored; install the one that matches");
	else if (flaws & INDEX_FLAW_DEBUG_DAMAGED)
		warn(module, "has a debug file that is damaged or too large, "
			     "so frames in it may lack names; reinstall that");
	else if (flaws & INDEX_FLAW_DEBUG_DISTRUSTED)
		warn(module, "has a debug file that is not trusted, which was ignored; "
			     "give that the same owner, and let nobody else write to it");
	else if (flaws & INDEX_FLAW_NO_LINES)
		warn(module, "has DWARF that is damaged, too large, or lacks its dwz file, "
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
	module->state = MODULE_INDEXED;
	set->counts.held_bytes += index_size(index);
	*(loaded->from_cache ? &set->counts.from_cache : &set->counts.indexed) += 1;
	return 0;
}

/* A review that fails leaves the index that was there. */
static void conclude(void *context, int err)
{
	struct module *module = context;
	struct lookup *lookup;

	module->loaded = clock_monotonic();
	if (err && !module->index) {
		module->state = module_state_of(err);
		if (module->state != MODULE_DAMAGED && module->state != MODULE_NOT_ELF)
			module->expires = module->loaded + (err == -ENOENT ? 0 : RETRY_AFTER);
		warn_of_failure(module, err);
	}
	for (size_t i = 0; i < ARRAY_SIZE(module->fds); i++)
		file_close(&module->fds[i]);
	module->busy = false;
	module->set->busy_count--;
	while ((lookup = STAILQ_FIRST(&module->waiting))) {
		STAILQ_REMOVE_HEAD(&module->waiting, link);
		lookup_answer(lookup, err == -ECANCELED ? NULL : module);
	}
	module_drop(module);
}

static void queue_build(struct module *module)
{
	bool large = module->key.identity.size >= LARGE_FILE;

	module->turn.lane = large ? DEVICE_LARGE_BUILD : DEVICE_SMALL_BUILD;
	device_gate_enter(&module->set->gate, &module->turn);
}

static void finish_load(void *context, int status, struct worker_message *reply)
{
	struct module *module = context;

	device_gate_leave(&module->set->gate, &module->turn, status);
	if (status == -EAGAIN && module->turn.lane == DEVICE_LIGHT)
		queue_build(module);
	else
		conclude(module, status ? status : take_index(module, reply));
}

static int start_load(void *context)
{
	struct module *module = context;
	bool heavy = module->turn.lane != DEVICE_LIGHT;
	struct worker_job job = { module_job_load, finish_load, module, MODULE_LIGHT_TIMEOUT,
				  heavy };
	struct module_request request = { .key = module->key,
					  .origin = module->origin,
					  .is_review = module->index != NULL,
					  .may_build = heavy };
	struct worker_message message = { .data = &request };

	if (heavy)
		job.timeout = module->key.lines ? LINES_BUILD_TIMEOUT : BUILD_TIMEOUT;
	message.size = module_request_set(&request, &module->source, module->set->config.cache_dir);
	for (size_t i = 0; i < ARRAY_SIZE(module->fds) && module->fds[i] >= 0; i++)
		message.fds[message.fd_count++] = module->fds[i];
	return worker_submit(module->set->pool, &job, &message);
}

void module_load(struct module *module, struct worker_message *found)
{
	struct module_set *set = module->set;

	module_hold(module);
	module->busy = true;
	set->busy_count++;
	for (size_t i = 0; i < ARRAY_SIZE(module->fds); i++) {
		module->fds[i] = -1;
		if (found && i < found->fd_count && set->busy_count <= MAX_HOLDING) {
			module->fds[i] = found->fds[i];
			found->fds[i] = -1;
		}
	}
	module->turn = (struct device_turn){ .device = module->source.device,
					     .start = start_load,
					     .fail = conclude,
					     .context = module };
	device_gate_enter(&set->gate, &module->turn);
}
