/* The message for a profile that could not be read through no fault of its content. */
#pragma once

/* Logs a negative errno, and returns it. A lack of memory is not laid on the file `name`. */
int read_error_log(int err, const char *name);
