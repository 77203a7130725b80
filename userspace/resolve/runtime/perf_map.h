/* Symbols of JIT code, from the perf map that one process's runtime writes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/worker/worker.h"

struct perf_map;

/* What all maps share: budgets of memory, descriptors and warnings. */
struct perf_map_set;

/* Times are of clock_monotonic(). */
struct perf_map_owner {
	pid_t pid, tid; /* in cprof's namespace; they may be gone, and reused */
	pid_t inner_pid; /* in the process's own namespace */
	uid_t uid;
	uint32_t mount_namespace; /* its inode number */
	uint64_t start_time; /* of the process */
	uint64_t exec_time; /* of its program, or 0 if not known */
	uint64_t end_time; /* when it was found gone or replaced by an exec, or 0 */
	bool leader_exited; /* so it has most likely ended, and nothing is held for it */
	bool runs_jit_code; /* worth holding its mounts for: it was sampled in code of no file */
};

enum perf_map_state {
	PERF_MAP_ABSENT,
	PERF_MAP_REFUSED, /* a warning has said why */
	PERF_MAP_READ,
};

struct perf_map_symbol {
	const char *name; /* not NUL-terminated */
	size_t name_size;
	uint64_t start;
};

struct perf_map_set *perf_map_set_new(struct worker_pool *pool);

/* Stop the pool and free every map first. */
void perf_map_set_free(struct perf_map_set *set);

struct perf_map *perf_map_new(struct perf_map_set *set);

/* May be called while busy. */
void perf_map_free(struct perf_map *map);

/*
 * Starts to read what is new, in a worker. A call while busy leads to one more reading.
 * Call it as soon as the process has ended: its container's mounts are kept until then.
 */
void perf_map_refresh(struct perf_map *map, const struct perf_map_owner *owner);
bool perf_map_is_busy(const struct perf_map *map);
bool perf_map_holds_mounts(const struct perf_map *map);

enum perf_map_state perf_map_state(const struct perf_map *map);

/* When the file was last written, by clock_wall(); 0 if it was not read. */
uint64_t perf_map_written_at(const struct perf_map *map);

/* The newest entry that covers the address. Valid until the pool's next dispatch. */
bool perf_map_find(const struct perf_map *map, uint64_t address, struct perf_map_symbol *symbol);
