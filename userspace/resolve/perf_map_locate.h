/* Finds a process's perf map, and decides whether it may be read. Runs in a worker. */
#pragma once

#include <sys/stat.h>

#include "resolve/perf_map_job.h"

/*
 * `fds` brings what cprof has held since the last time, and takes what is worth holding now.
 * Returns true if its PERF_MAP_FD_FILE may be read; otherwise job->outcome says why not.
 */
bool perf_map_locate(struct perf_map_job *job, int fds[PERF_MAP_FD_KINDS]);

uint64_t perf_map_locate_written_at(const struct stat *status);
