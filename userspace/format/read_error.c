#include "format/read_error.h"

#include <errno.h>
#include <string.h>

#include "base/log.h"

int read_error_log(int err, const char *name)
{
	if (err == -ENOMEM)
		return log_error(
			err,
			"out of memory: free some or raise the limit, or read a shorter range, fewer files or with a filter");
	if (err == -EMFILE || err == -ENFILE)
		return log_error(err, "cannot open more files (%s): raise the limit on open files",
				 strerror(-err));
	return log_error(err, "cannot read %s: %s", name, strerror(-err));
}
