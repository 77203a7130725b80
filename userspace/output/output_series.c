#include "output/output_series.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

static int expand(const char *pattern, uint64_t time, char *out, size_t size)
{
	time_t seconds = (time_t)(time / SECOND);
	struct tm local;

	if (!localtime_r(&seconds, &local))
		return -EOVERFLOW;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
	return strftime(out, size, pattern, &local) ? 0 : -ENAMETOOLONG;
#pragma GCC diagnostic pop
}

bool output_series_is_pattern(const char *path)
{
	char expanded[PATH_MAX];

	return strchr(path, '%') && !expand(path, 0, expanded, sizeof(expanded)) &&
	       strcmp(path, expanded) != 0;
}

/* A folder that is missing before the first code is a slip, and is not made. */
static int make_folders(struct output_series *series)
{
	char *slash = series->path + strcspn(series->pattern, "%");
	int err = 0;

	for (; !err && (slash = strchr(slash, '/')); slash++) {
		*slash = '\0';
		if (mkdir(series->path, ACCESSPERMS) && errno != EEXIST)
			err = -errno;
		*slash = '/';
	}
	return err;
}

int output_series_open(struct output_series *series, uint64_t time, struct atomic_file *file)
{
	int err = expand(series->pattern, time, series->path, sizeof(series->path));

	if (!err && strcmp(series->path, series->expanded) != 0) {
		series->repeats = 0;
		err = text_format(series->expanded, sizeof(series->expanded), "%s", series->path);
	}
	if (!err)
		err = make_folders(series);
	return err ? err : atomic_file_open(file, series->path);
}

/* The number goes before the ending, which tells other programs what the file is. */
static int number_path(struct output_series *series)
{
	const char *path = series->expanded, *ending = strrchr(text_basename(path), '.');

	if (text_ends_with(path, ".pb.gz"))
		ending -= strlen(".pb");
	if (!ending)
		ending = path + strlen(path);
	return text_format(series->path, sizeof(series->path), "%.*s.%u%s", (int)(ending - path),
			   path, series->repeats, ending);
}

int output_series_commit(struct output_series *series, struct atomic_file *file)
{
	int err;

	do {
		err = series->repeats ? number_path(series) : 0;
		if (!err)
			err = atomic_file_commit(file, series->path, ATOMIC_FILE_KEEP);
		series->repeats++;
	} while (err == -EEXIST);
	if (!err && series->repeats > 1 && !series->warned) {
		series->warned = true;
		log_warning(
			"%s is there already, so this profile is in %s: give -o a name or codes that tell the profiles apart",
			series->expanded, series->path);
	}
	return err;
}
