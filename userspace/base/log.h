/*
 * Messages for the user: one line each, on standard error, after the program's name.
 * Control characters and invalid UTF-8 become '?', so foreign text may be passed as it is.
 */
#pragma once

#include <stdbool.h>

#include "base/macros.h"

/* Names the cause and the cure. Returns err, so that a caller can `return log_error(...)`. */
int log_error(int err, const char *format, ...) PRINTF_LIKE(2);

/* Says so, with the cure, and returns -ENOMEM. */
int log_out_of_memory(void);

/* Something that spoils part of the result. Shown even when quiet. */
void log_warning(const char *format, ...) PRINTF_LIKE(1);

/* Not shown when quiet. */
void log_info(const char *format, ...) PRINTF_LIKE(1);

/* A line that the next message overwrites. Shown on a terminal only, and not when quiet. */
void log_progress(const char *format, ...) PRINTF_LIKE(1);
void log_progress_clear(void);

void log_set_quiet(bool quiet);

/*
 * From now on, a message for which standard error has no room is kept for later, so that a reader
 * that stalls holds nobody up. Call log_catch_up() now and then, and log_flush() at the end.
 */
void log_defer(void);

/* Writes the kept messages for which there is room. Returns whether none is left. */
bool log_catch_up(void);

/* Writes them all, and waits for that as stall_await_reader() does. */
void log_flush(void);
