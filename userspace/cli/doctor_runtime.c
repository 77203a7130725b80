#include "cli/doctor_runtime.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/options/time_parse.h"
#include "base/text.h"
#include "proc/proc_file.h"
#include "resolve/runtime/perf_map.h"

static int describe_owner(struct runtime_target *owner)
{
	uint64_t now = clock_monotonic(), age;
	struct proc_status status;
	struct proc_stat times;
	struct stat namespace;
	char path[48];
	int err = proc_status_read(owner->pid, &status);

	if (!err)
		err = proc_stat_read(owner->pid, &times);
	if (!err)
		err = text_format(path, sizeof(path), "/proc/%d/ns/mnt", owner->tid);
	if (err)
		return err;
	if (stat(path, &namespace))
		return -errno;
	age = proc_stat_age(&times);
	owner->inner_pid = status.inner_pid;
	owner->uid = status.effective_uid;
	owner->mount_namespace = namespace.st_ino;
	owner->start_time = now - MIN(age, now);
	return 0;
}

static void judge_map(struct doctor_sheet *sheet, const struct perf_map *map, pid_t inner_pid,
		      const struct runtime *runtime)
{
	const char *cure = runtime ? runtime->map_advice : "have it write a perf map";

	if (perf_map_state(map) != PERF_MAP_READ)
		doctor_sheet_finding(
			sheet, VERDICT_WARNING, "perf map", cure,
			"/tmp/perf-%d.map %s, so code that it makes or interprets has no names",
			inner_pid,
			perf_map_state(map) == PERF_MAP_ABSENT ? "is missing" : "is refused");
	else if (runtime && runtime->map_is_snapshot)
		doctor_sheet_finding(sheet, VERDICT_OK, "perf map", NULL,
				     "/tmp/perf-%d.map is a snapshot of %s; to renew it, %s",
				     inner_pid, time_parse_spell(perf_map_written_at(map)).text,
				     cure);
	else
		doctor_sheet_finding(sheet, VERDICT_OK, "perf map", NULL, "/tmp/perf-%d.map",
				     inner_pid);
}

static int examine_map(struct doctor_sheet *sheet, const struct runtime_target *owner,
		       const struct runtime *runtime, bool is_read)
{
	struct perf_map_set *set;
	struct worker_pool *pool;
	struct perf_map *map;
	int err = worker_pool_start(&pool);

	if (err)
		return err;
	set = perf_map_set_new(pool);
	map = set ? perf_map_new(set) : NULL;
	if (map) {
		perf_map_refresh(map, owner);
		worker_pool_wait(pool);
		if (!is_read || perf_map_state(map) == PERF_MAP_READ)
			judge_map(sheet, map, owner->inner_pid, runtime);
		perf_map_free(map);
	} else {
		err = -ENOMEM;
	}
	worker_pool_stop(pool);
	perf_map_set_free(set);
	return err;
}

static void judge_runtime(struct doctor_sheet *sheet, pid_t tid, const struct runtime *runtime)
{
	if (!runtime)
		doctor_sheet_finding(sheet, VERDICT_OK, "runtime", NULL,
				     "not one that cprof knows, but it has code in no file");
	else if (!runtime->stack_advice || runtime_has_stack_flag(runtime, tid))
		doctor_sheet_finding(sheet, VERDICT_OK, "runtime", NULL, "%s%s", runtime->name,
				     runtime->stack_advice ? ", with the flag for whole stacks" :
							     "");
	else
		doctor_sheet_finding(sheet, VERDICT_WARNING, "runtime", runtime->stack_advice,
				     "%s, whose arguments lack the flag for whole stacks",
				     runtime->name);
}

int doctor_runtime_examine(struct doctor_sheet *sheet, pid_t pid, pid_t tid,
			   const struct runtime *runtime, bool is_read)
{
	struct runtime_target owner = { .pid = pid, .tid = tid, .runs_jit_code = true };
	int err = describe_owner(&owner);

	if (runtime && runtime->has_no_map) {
		doctor_sheet_finding(sheet, VERDICT_WARNING, "runtime", runtime->map_advice,
				     "%s, so its frames may have no names", runtime->name);
		return err;
	}
	if (!is_read)
		judge_runtime(sheet, tid, runtime);
	return err ? err : examine_map(sheet, &owner, runtime, is_read);
}
