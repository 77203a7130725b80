#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/hash.h"
#include "resolve/module/module_private.h"

#define DEFAULT_IDLE_BYTES (32 * MIB)
#define MAX_IDLE_MODULES 512

/* The longer a module has gone without debug symbols, the less often they are looked for. */
#define REVIEW_MIN_PAUSE SECOND
#define REVIEW_MAX_PAUSE MINUTE
#define REVIEW_AGE_SHARE 8

struct module_set *module_set_new(struct worker_pool *pool, const struct module_config *config)
{
	struct module_set *set = calloc(1, sizeof(*set));

	if (!set)
		return NULL;
	set->pool = pool;
	set->config = *config;
	set->config.cache_dir = strdup(config->cache_dir ? config->cache_dir : "");
	if (!set->config.cache_dir) {
		free(set);
		return NULL;
	}
	if (!config->max_idle_bytes)
		set->config.max_idle_bytes = DEFAULT_IDLE_BYTES;
	known_files_init(&set->known);
	TAILQ_INIT(&set->idle);
	for (size_t i = 0; i < MODULE_FAILURE_COUNT; i++)
		set->failures[i] = (struct module){ .set = set,
						    .id = ++set->last_id,
						    .references = 1,
						    .failure = &module_failures[i] };
	return set;
}

static uint64_t key_of(const struct file_identity *identity)
{
	return hash_bytes(identity, sizeof(*identity));
}

static size_t size_of(const struct module *module)
{
	return module->index ? index_size(module->index) : 0;
}

static void unlist(struct module *module)
{
	if (module->listed)
		table_remove(&module->set->modules, key_of(&module->key.identity));
	module->listed = false;
}

static void destroy(struct module *module)
{
	unlist(module);
	module->set->counts.held--;
	module->set->counts.held_bytes -= size_of(module);
	index_close(module->index);
	free((char *)module->source.path);
	free(module);
}

static void leave_idle(struct module_set *set, struct module *module)
{
	TAILQ_REMOVE(&set->idle, module, idle_link);
	set->idle_count--;
	set->idle_bytes -= size_of(module);
}

static void evict(struct module_set *set, uint64_t max_count)
{
	for (struct module *oldest = TAILQ_FIRST(&set->idle), *next; oldest; oldest = next) {
		if (set->idle_count <= max_count && set->idle_bytes <= set->config.max_idle_bytes)
			break;
		next = TAILQ_NEXT(oldest, idle_link);
		leave_idle(set, oldest);
		destroy(oldest);
	}
}

void module_set_free(struct module_set *set)
{
	if (!set)
		return;
	evict(set, 0);
	table_free(&set->modules);
	known_files_free(&set->known);
	device_gate_free(&set->gate);
	free((char *)set->config.cache_dir);
	free(set);
}

void module_set_counts(const struct module_set *set, struct module_counts *counts)
{
	*counts = set->counts;
}

struct module *module_hold(struct module *module)
{
	if (module && !module->references++)
		leave_idle(module->set, module);
	return module;
}

void module_drop(struct module *module)
{
	struct module_set *set;

	if (!module || --module->references)
		return;
	set = module->set;
	if (!module->listed) {
		destroy(module);
		return;
	}
	TAILQ_INSERT_TAIL(&set->idle, module, idle_link);
	set->idle_count++;
	set->idle_bytes += size_of(module);
	evict(set, MAX_IDLE_MODULES);
}

static struct module *get(struct module_set *set, const struct file_identity *identity)
{
	struct module *module = table_get(&set->modules, key_of(identity));

	if (module && !file_identity_equal(&module->key.identity, identity)) {
		unlist(module);
		module_drop(module_hold(module));
		return NULL;
	}
	return module;
}

/* Keeps the old source if there is no memory for the new one. */
static void set_source(struct module *module, const struct module_source *source)
{
	const char *old = module->source.path;
	const char *path = old && !strcmp(old, source->path) ? old : strdup(source->path);

	if (!path)
		return;
	if (path != old)
		free((char *)old);
	module->source = *source;
	module->source.path = path;
}

/* The new module has one reference. */
static struct module *add(struct module_set *set, const struct file_identity *identity,
			  const struct module_source *source)
{
	struct module *module = calloc(1, sizeof(*module));

	if (!module)
		return NULL;
	*module = (struct module){ .set = set,
				   .id = ++set->last_id,
				   .references = 1,
				   .key = { *identity, set->config.lines },
				   .created = clock_monotonic() };
	STAILQ_INIT(&module->waiting);
	set->counts.held++;
	set_source(module, source);
	module->listed = module->source.path && !table_put(&set->modules, key_of(identity), module);
	if (module->listed)
		return module;
	destroy(module);
	return NULL;
}

void lookup_answer(struct lookup *lookup, struct module *module)
{
	lookup->done(lookup->context, module_hold(module));
	free(lookup);
}

static void join(struct lookup *lookup, struct module *module)
{
	set_source(module, &lookup->source);
	if (module->busy && !module->index)
		STAILQ_INSERT_TAIL(&module->waiting, lookup, link);
	else
		lookup_answer(lookup, module);
}

static void fail_lookup(void *context, int err)
{
	struct lookup *lookup = context;
	struct module *failed = &lookup->set->failures[module_failure_of(err) - module_failures];

	lookup_answer(lookup, err == -ECANCELED ? NULL : failed);
}

static void take_file(struct lookup *lookup, struct worker_message *reply)
{
	const struct module_reply *found = reply->data;
	struct module_set *set = lookup->set;
	struct module *module = module_hold(get(set, &found->identity));

	known_files_put(&set->known, &lookup->source, &lookup->ticket, &found->identity,
			found->watch);
	if (module && (module->index || !module_is_due(module))) {
		join(lookup, module);
	} else if (module || (module = add(set, &found->identity, &lookup->source))) {
		set_source(module, &lookup->source);
		STAILQ_INSERT_TAIL(&module->waiting, lookup, link);
		module_load(module, reply);
	} else {
		lookup_answer(lookup, NULL);
	}
	module_drop(module);
}

static void finish_search(void *context, int status, struct worker_message *reply)
{
	struct lookup *lookup = context;
	struct module_set *set = lookup->set;
	struct device_turn turn = lookup->turn;

	if (!status) {
		take_file(lookup, reply);
	} else if (module_failure_of(status)->err == -ECHILD && !lookup->lost_a_worker) {
		lookup->lost_a_worker = true;
		device_gate_enter(&set->gate, &lookup->turn);
	} else {
		fail_lookup(lookup, status);
	}
	device_gate_leave(&set->gate, &turn, status, reply);
}

static struct module *get_known(struct module_set *set, const struct module_source *source)
{
	const struct file_identity *identity = known_files_get(&set->known, source);
	struct module *module = identity ? get(set, identity) : NULL;

	return module && !module->index && module_is_due(module) ? NULL : module;
}

static int start_search(void *context)
{
	struct lookup *lookup = context;
	struct module_set *set = lookup->set;
	struct worker_job job = { module_job_identify, finish_search, lookup, MODULE_LIGHT_TIMEOUT,
				  false };
	struct module_request request = { 0 };
	struct worker_message message = { .data = &request };

	/* A search that was ahead in the queue may have done the work. */
	lookup->found = get_known(set, &lookup->source);
	if (lookup->found)
		return -EALREADY;
	lookup->ticket = known_files_ticket(&set->known, &lookup->source);
	message.size = module_request_set(&request, &lookup->source, NULL);
	if (lookup->ticket.inotify >= 0)
		message.fds[message.fd_count++] = lookup->ticket.inotify;
	set->counts.searches++;
	return worker_submit(set->pool, &job, &message);
}

static void skip_search(void *context, int err)
{
	struct lookup *lookup = context;

	if (lookup->found)
		join(lookup, lookup->found);
	else
		fail_lookup(lookup, err);
}

void module_set_find(struct module_set *set, const struct module_source *source,
		     void (*done)(void *context, struct module *module), void *context)
{
	size_t path_size = strlen(source->path) + 1;
	struct lookup *lookup = malloc(sizeof(*lookup) + path_size);

	if (!lookup) {
		done(context, NULL);
		return;
	}
	*lookup = (struct lookup){
		.set = set,
		.source = *source,
		.done = done,
		.context = context,
		.turn = { .device = source->device,
			  .start = start_search,
			  .fail = skip_search,
			  .context = lookup },
		.found = get_known(set, source),
	};
	lookup->source.path = memcpy(lookup->path, source->path, path_size);
	if (lookup->found)
		join(lookup, lookup->found);
	else
		device_gate_enter(&set->gate, &lookup->turn);
}

uint32_t module_id(const struct module *module)
{
	return module->id;
}

enum module_state module_state(const struct module *module)
{
	return module->index ? MODULE_INDEXED : module->failure->state;
}

const struct module_failure *module_failure(const struct module *module)
{
	return module->index ? NULL : module->failure;
}

const struct index *module_index(const struct module *module)
{
	return module->index;
}

void module_review(struct module *module)
{
	const struct elf_links *links = &module->origin.links;
	uint64_t now, pause;

	if (module->index && module_is_due(module))
		module_load(module, NULL);
	if (!module->index || module->busy || module->failure ||
	    (!links->build_id[0] && !links->debug_name[0]) ||
	    (index_name_sources(module->index) & INDEX_NAMES_DEBUG_FILE))
		return;
	now = clock_monotonic();
	pause = MIN(MAX((now - module->created) / REVIEW_AGE_SHARE, REVIEW_MIN_PAUSE),
		    REVIEW_MAX_PAUSE);
	if (now >= module->loaded + pause)
		module_load(module, NULL);
}

bool module_is_busy(const struct module *module)
{
	return module->busy;
}
