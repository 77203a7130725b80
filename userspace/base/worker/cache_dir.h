/*
 * The folder in which cprof keeps what it can work out again. It may be deleted at any time, and
 * is trusted only if nobody else can write to it. The functions that take `dir` take NULL too,
 * log nothing, and return a negative errno on failure.
 */
#pragma once

/*
 * Makes `wanted`, or this user's default folder if that is NULL. Returns its absolute path, to be
 * freed, or NULL to go without. Warns, unless the default folder merely can't be made.
 */
char *cache_dir_prepare(const char *wanted);

/* A descriptor of the folder, after checking again that it is ours alone. */
int cache_dir_open(const char *dir);

/* Opens a regular file of the folder for reading, if it is ours alone. Check its contents. */
int cache_dir_open_file(const char *dir, const char *name);

/*
 * Copies all of `source_fd` to a file that appears whole or not at all, in place of any of that
 * name. A published file is never written again, so it is safe to map.
 */
int cache_dir_publish(const char *dir, const char *name, int source_fd);
