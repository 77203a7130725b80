#include "base/log.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/shortage.h"
#include "base/stall.h"
#include "base/text.h"

#define MAX_LINE 2048
#define MAX_BACKLOG (64 * KIB)
#define ERASE_LINE "\r\033[K"

static bool log_quiet, log_defers;
static atomic_bool progress_shown;

/* What standard error has not taken yet. */
static struct buffer backlog;
static pthread_mutex_t backlog_lock = PTHREAD_MUTEX_INITIALIZER;

/* The descriptor is shared, so it can't be made non-blocking. */
static bool has_room(void)
{
	return poll(&(struct pollfd){ .fd = STDERR_FILENO, .events = POLLOUT }, 1, 0) > 0;
}

bool log_catch_up(void)
{
	bool done;

	pthread_mutex_lock(&backlog_lock);
	while (backlog.size && has_room()) {
		size_t size = MIN(strcspn(backlog.data, "\n") + 1, backlog.size);

		(void)file_write_all(STDERR_FILENO, backlog.data, size);
		memmove(backlog.data, backlog.data + size, backlog.size - size);
		buffer_resize(&backlog, backlog.size - size);
	}
	done = !backlog.size;
	pthread_mutex_unlock(&backlog_lock);
	return done;
}

static void put(const char *text, size_t size)
{
	bool deferred;

	pthread_mutex_lock(&backlog_lock);
	deferred = log_defers && (backlog.size || !has_room());
	if (backlog.size > MAX_BACKLOG) {
		buffer_free(&backlog);
		buffer_printf(&backlog, "%s: warning: messages that nobody read were dropped\n",
			      program_invocation_short_name);
	}
	if (deferred)
		buffer_append(&backlog, text, size);
	pthread_mutex_unlock(&backlog_lock);
	if (deferred)
		log_catch_up();
	else
		(void)file_write_all(STDERR_FILENO, text, size);
}

void log_defer(void)
{
	log_defers = true;
}

void log_flush(void)
{
	while (!log_catch_up() && !stall_await_reader(STDERR_FILENO))
		continue;
}

void log_progress_clear(void)
{
	if (atomic_exchange(&progress_shown, false))
		put(ERASE_LINE, strlen(ERASE_LINE));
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
	put(line, size);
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

int log_out_of_memory(void)
{
	return log_error(-ENOMEM, "out of memory: %s", shortage_cure(-ENOMEM, NULL));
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
	if (log_quiet || !isatty(STDERR_FILENO) || !log_catch_up() || !has_room())
		return;
	EMIT("", false, format);
	atomic_store(&progress_shown, true);
}

void log_set_quiet(bool quiet)
{
	log_quiet = quiet;
}
