/* Perf maps as a source of names. Any process may write one, whatever its runtime. */
#include <sys/stat.h>

#include "resolve/runtime/perf_map.h"

static uint32_t own_mount_namespace;

static void *open_maps(struct worker_pool *pool)
{
	struct stat namespace;

	if (!stat("/proc/self/ns/mnt", &namespace))
		own_mount_namespace = namespace.st_ino;
	return perf_map_set_new(pool);
}

static void close_maps(void *set)
{
	perf_map_set_free(set);
}

static void notify(void *set, void **map, const struct runtime_target *target,
		   enum runtime_event event)
{
	/* A /tmp that is not ours can be reached only while its process lives. */
	if (event == RUNTIME_NEW_STACK && (*map || target->mount_namespace == own_mount_namespace))
		return;
	/* Once the rest of the map is read, what was held for that can be let go. */
	if (event == RUNTIME_EXITED && !(*map && perf_map_holds_mounts(*map)))
		return;
	if (*map || (*map = perf_map_new(set)))
		perf_map_refresh(*map, target);
}

static void forget(void *map)
{
	perf_map_free(map);
}

static struct runtime_status status(const void *map)
{
	return (struct runtime_status){ perf_map_is_busy(map), (int)perf_map_state(map) };
}

static bool find(const void *map, uint64_t address, struct runtime_symbol *symbol)
{
	bool found = perf_map_find(map, address, symbol);

	symbol->written_at = perf_map_written_at(map);
	return found;
}

const struct runtime perf_map_runtime = {
	.name = "perf maps",
	.names = &(const struct runtime_names){ open_maps, close_maps, notify, forget, status,
						find },
};
