/*
 * Modules: the ELF files that sampled code came from, each indexed once and shared by all
 * processes. Whatever touches a file happens in a worker.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/worker/worker.h"
#include "binary/index/index.h"
#include "proc/proc_maps.h"
#include "resolve/module/module_failure.h"

struct module_set;
struct module;

/* One executable mapping of a file, as perf or /proc/PID/maps told of it. */
struct module_source {
	const char *path; /* may end in " (deleted)"; "[vdso]" for that of a 64-bit process */
	dev_t device;
	uint64_t inode;
	uint64_t inode_generation; /* 0 if not known */
	uint64_t start, end; /* as they were when it was mapped */
	uint64_t time; /* clock_monotonic() when it was known to be mapped */
	pid_t tid; /* a thread of the process; it may be gone, and its id reused */
	pid_t parent; /* likely to have the same root, and to outlive the process; or 0 */
};

static inline struct module_source module_source_of(const struct map_entry *entry, uint64_t time,
						    pid_t tid)
{
	return (struct module_source){ .path = entry->path,
				       .device = entry->device,
				       .inode = entry->inode,
				       .inode_generation = entry->inode_generation,
				       .start = entry->start,
				       .end = entry->end,
				       .time = time,
				       .tid = tid };
}

struct module_config {
	const char *cache_dir; /* ready for use, or NULL */
	bool lines;
	bool debuginfod; /* its cache may name the files of any user */
	uint64_t max_idle_bytes; /* of indexes that nothing refers to; 0 for the default */
};

struct module_counts {
	uint64_t indexed, from_cache; /* since the start */
	uint64_t searches; /* times that a worker had to look for a file */
	uint64_t held, held_bytes; /* now */
};

struct module_set *module_set_new(struct worker_pool *pool, const struct module_config *config);

/* Stop the pool and drop every module first. */
void module_set_free(struct module_set *set);

void module_set_counts(const struct module_set *set, struct module_counts *counts);

/*
 * Finds the module of a mapping. `done` is called exactly once, perhaps before this returns, with
 * a reference that it must drop. The module is NULL only when memory ran out or the pool stopped.
 */
void module_set_find(struct module_set *set, const struct module_source *source,
		     void (*done)(void *context, struct module *module), void *context);

struct module *module_hold(struct module *module);
void module_drop(struct module *module);

/* Never 0, and never given to another module. It changes when the unwind rows do. */
uint32_t module_id(const struct module *module);

enum module_state module_state(const struct module *module);

/* Why it has no index, or NULL. If that may pass, ask for the module again some time later. */
const struct module_failure *module_failure(const struct module *module);

/* NULL unless MODULE_INDEXED. Valid until the pool's next dispatch. */
const struct index *module_index(const struct module *module);

/* Looks for debug symbols that were installed since, or could not be read. Cheap to call often. */
void module_recheck_debug(struct module *module);

/* Asks debuginfod's servers for its debug file, once, and then looks for it as above. */
void module_download_debug(struct module *module);

bool module_is_busy(const struct module *module);
