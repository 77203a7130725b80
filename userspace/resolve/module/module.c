#include <stdlib.h>

#include "base/clock.h"
#include "base/hash.h"
#include "resolve/module/module_private.h"

#define DEFAULT_IDLE_BYTES (32 * MIB)
#define MAX_IDLE_MODULES 512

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
	STAILQ_INIT(&set->downloads);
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

struct module *module_set_get(struct module_set *set, const struct file_identity *identity)
{
	struct module *module = table_get(&set->modules, key_of(identity));

	if (module && !file_identity_equal(&module->key.identity, identity)) {
		unlist(module);
		module_drop(module_hold(module));
		return NULL;
	}
	return module;
}

void module_note_source(struct module *module, const struct module_source *source)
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

struct module *module_set_add(struct module_set *set, const struct file_identity *identity,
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
	module_note_source(module, source);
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

bool module_is_busy(const struct module *module)
{
	return module->busy || module->is_downloading;
}
