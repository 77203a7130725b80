/* The files of a path with strftime codes. Functions return 0 or a negative errno. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/atomic_file.h"

/* Set `pattern` in a zeroed one. */
struct output_series {
	const char *pattern;
	char path[PATH_MAX]; /* of the file in hand */
	char expanded[PATH_MAX];
	unsigned int repeats; /* how many files of the name `expanded` are known to be there */
	bool warned;
};

bool output_series_is_pattern(const char *path);

/* Starts the file for a time since 1970, and makes the folders that the codes name. */
int output_series_open(struct output_series *series, uint64_t time, struct atomic_file *file);

/* Never replaces a file: "cpu.folded" is followed by "cpu.1.folded", with one warning. */
int output_series_commit(struct output_series *series, struct atomic_file *file);
