/*
 * The file of --metrics. A worker process writes it, because its file system may hang, and a thread
 * that hung there could keep the whole process from exiting.
 */
#pragma once

#include "base/metrics.h"

struct metrics_file;

/*
 * It forks, so call it as early as worker_pool_start(). Returns 0 or a logged error. Without a path
 * it gives NULL, with which the other functions do nothing.
 */
int metrics_file_open(const char *path, struct metrics_file **file);

/* Has the file replaced whole, and frees the text. Never waits. */
void metrics_file_save(struct metrics_file *file, struct metrics *metrics);

/*
 * Call it after the first save. Returns a logged error if that fails within a second. Later
 * failures are warnings, and the newest text is tried again until it is written.
 */
int metrics_file_check(struct metrics_file *file);

/* Call it about once a second. */
void metrics_file_tick(struct metrics_file *file);

/* Waits until the last text is written, unless the file system does not answer. */
void metrics_file_close(struct metrics_file *file);
