/* Finds a process's perf map, and decides whether it may be read. Runs in a worker. */
#pragma once

#include <sys/stat.h>

#include "resolve/runtime/perf_map_job.h"

/*
 * `fds` brings what cprof has held since the last time, and takes what is worth holding now.
 * Returns an O_PATH descriptor of a map that may be read, or else -1: then job->shortage or
 * job->outcome says why not.
 */
int perf_map_locate(struct perf_map_job *job, int fds[PERF_MAP_FD_KINDS]);

uint64_t perf_map_locate_written_at(const struct stat *status);
