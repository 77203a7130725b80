/* Shared by module_lookup.c, which finds modules, module_load.c, which fills them, and module.c. */
#pragma once

#include "base/worker/device_gate.h"
#include "resolve/module/debuginfod.h"
#include "resolve/module/known_files.h"
#include "resolve/module/module_job.h"

/* One call of module_set_find(). */
struct lookup {
	STAILQ_ENTRY(lookup) link;
	struct module_set *set;
	struct module_source source;
	void (*done)(void *context, struct module *module);
	void *context;
	struct device_turn turn;
	struct known_files_ticket ticket;
	struct module *found; /* without a search */
	bool lost_a_worker;
	char path[];
};

struct module {
	struct module_set *set;
	uint32_t id, references;
	struct index *index;
	struct index_key key;
	struct index_origin origin;
	struct module_source source; /* the last mapping that led here; it owns the path */
	uint64_t created, loaded;

	/* Why it has no index, or not the best one; else NULL. */
	const struct module_failure *failure, *warned_of;
	unsigned int failures; /* in a row */
	uint64_t failing_since, retry_at;
	bool is_partial;

	bool listed; /* in the set's table */
	TAILQ_ENTRY(module) idle_link;

	bool was_downloaded, is_downloading; /* its debug file, or tried to be */
	STAILQ_ENTRY(module) download_link;

	/* While it is loaded, or its debug files are rechecked. */
	bool busy;
	STAILQ_HEAD(, lookup) waiting;
	struct device_turn turn;
	int fd; /* of its file or of a copy, or -1 */
	uint64_t copied_bytes, reserved_bytes;
	struct index_origin copy_origin;
};

struct module_set {
	struct worker_pool *pool;
	struct module_config config; /* it owns the folder's path */
	struct module_counts counts;
	struct table modules;
	struct known_files known;
	struct device_gate gate;
	TAILQ_HEAD(, module) idle; /* those with no reference, the longest unused first */
	uint64_t idle_count, idle_bytes;
	uint64_t copied_bytes; /* that modules hold, or have reserved */
	unsigned int busy_count, warnings;
	STAILQ_HEAD(, module) downloads; /* the first is under way */
	struct debuginfod_servers servers;
	uint32_t last_id;
	struct module failures[MODULE_FAILURE_COUNT]; /* for mappings whose file was not found */
};

/* A hung file system shows as a light job that takes this long. */
#define MODULE_LIGHT_TIMEOUT (5 * SECOND)

/* NULL if there is none. The caller gets no reference. */
struct module *module_set_get(struct module_set *set, const struct file_identity *identity);

/* The new module has one reference. NULL if memory ran out. */
struct module *module_set_add(struct module_set *set, const struct file_identity *identity,
			      const struct module_source *source);

/* Keeps the old source if there is no memory for the new one. */
void module_note_source(struct module *module, const struct module_source *source);

/* Says what is wrong with its file, unless too many have been told of. */
void module_warn(const struct module *module, const char *format, ...) PRINTF_LIKE(2);

/* Whether its last load failed for a reason that may have passed by now. */
bool module_is_due(const struct module *module);

/*
 * Gets a module its index, or a newer one, and then answers the lookups that wait. Takes over the
 * descriptor in `found`, which is a reply of module_job_identify(), or NULL.
 */
void module_load(struct module *module, struct worker_message *found);

/* Hands over a reference to the module, which may be NULL, and frees the lookup. */
void lookup_answer(struct lookup *lookup, struct module *module);
