/* Symbols of JIT code, from the perf map that one process's runtime writes. */
#pragma once

#include "base/worker/worker.h"
#include "resolve/runtime/runtime.h"

struct perf_map;

/* What all maps share: budgets of memory, descriptors and warnings. */
struct perf_map_set;

enum perf_map_state {
	PERF_MAP_ABSENT = RUNTIME_NAMES_ABSENT,
	PERF_MAP_REFUSED = RUNTIME_NAMES_REFUSED,
	PERF_MAP_READ = RUNTIME_NAMES_READ,
};

struct perf_map_set *perf_map_set_new(struct worker_pool *pool);

/* Stop the pool and free every map first. */
void perf_map_set_free(struct perf_map_set *set);

struct perf_map *perf_map_new(struct perf_map_set *set);

/* May be called while busy. */
void perf_map_free(struct perf_map *map);

/*
 * Starts to read what is new, in a worker. A call while busy leads to one more reading.
 * Call it as soon as the process has ended: if it ran JIT code, its container's mounts are kept
 * until then.
 */
void perf_map_refresh(struct perf_map *map, const struct runtime_target *owner);
bool perf_map_is_busy(const struct perf_map *map);
bool perf_map_holds_mounts(const struct perf_map *map);

enum perf_map_state perf_map_state(const struct perf_map *map);

/* When the file was last written, by clock_wall(); 0 if it was not read. */
uint64_t perf_map_written_at(const struct perf_map *map);

/* The newest entry that covers the address. Valid until the pool's next dispatch. */
bool perf_map_find(const struct perf_map *map, uint64_t address, struct runtime_symbol *symbol);
