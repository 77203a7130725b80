#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define MAX_LINE 2048
#define ERASE_LINE "\r\033[K"

static bool log_quiet;
static atomic_bool progress_shown;

void log_progress_clear(void)
{
	if (atomic_exchange(&progress_shown, false))
		(void)file_write_all(STDERR_FILENO, ERASE_LINE, strlen(ERASE_LINE));
}

/* One write per line, so that lines of several threads or processes never mix. */
static void emit(const char *level, bool newline, const char *format, va_list args)
{
	int saved_errno = errno;
	char line[MAX_LINE];
	size_t size;
	int prefix;

	prefix = snprintf(line, sizeof(line), "%.64s: %s", program_invocation_short_name, level);
	if (prefix < 0 || vsnprintf(line + prefix, sizeof(line) - prefix - 1, format, args) < 0)
		return;
	size = text_make_printable(line, strlen(line));
	if (newline)
		line[size++] = '\n';
	log_progress_clear();
	(void)file_write_all(STDERR_FILENO, line, size);
	errno = saved_errno;
}

#define EMIT(level, newline, format)                \
	do {                                        \
		va_list args;                       \
		va_start(args, format);             \
		emit(level, newline, format, args); \
		va_end(args);                       \
	} while (0)

int log_error(int err, const char *format, ...)
{
	EMIT("", true, format);
	return err;
}

void log_warning(const char *format, ...)
{
	EMIT("warning: ", true, format);
}

void log_info(const char *format, ...)
{
	if (!log_quiet)
		EMIT("", true, format);
}

void log_progress(const char *format, ...)
{
	if (log_quiet || !isatty(STDERR_FILENO))
		return;
	EMIT("", false, format);
	atomic_store(&progress_shown, true);
}

void log_set_quiet(bool quiet)
{
	log_quiet = quiet;
}
