#include "resolve/module/module_failure.h"

#include <errno.h>

/* The last stands for every other error. */
const struct module_failure module_failures[] = {
	{ -ENOENT, MODULE_GONE, MODULE_RETRY_NEVER, "was deleted or out of reach",
	  "keep the file until its process has run for a moment" },
	{ -ESTALE, MODULE_GONE, MODULE_RETRY_SPARINGLY, "changed before it was read to its end",
	  "replace files in use by renaming; a chmod or a new link looks like a rewrite too" },
	{ -EACCES, MODULE_DENIED, MODULE_RETRY_NEVER, "may not be read",
	  "run cprof as root, or see `cprof doctor`" },
	{ -EKEYREJECTED, MODULE_DENIED, MODULE_RETRY_NEVER, "is refused even to root",
	  "if it is on a user's FUSE mount, mount that with allow_other; else see to root_squash on NFS, or to the security policy" },
	{ -EILSEQ, MODULE_NOT_ELF, MODULE_RETRY_NEVER, "is no ELF file",
	  "have the process write a perf map" },
	{ -ENOEXEC, MODULE_DAMAGED, MODULE_RETRY_NEVER, "is a damaged ELF file", "reinstall it" },
	{ -E2BIG, MODULE_DAMAGED, MODULE_RETRY_NEVER, "is too large to index",
	  "strip it of symbols that are not needed" },
	{ -ETIMEDOUT, MODULE_TIMED_OUT, MODULE_RETRY_SOON, "took too long to read",
	  "check that its file system answers" },
	{ -ETIME, MODULE_TIMED_OUT, MODULE_RETRY_SPARINGLY, "took too long to index",
	  "see that cprof is not starved of CPU, and that the file system is not slow" },
	{ -EINTR, MODULE_INTERRUPTED, MODULE_RETRY_SPARINGLY,
	  "was not read, since cprof-sandbox was killed",
	  "if that was the OOM killer, give cprof more memory" },
	{ -ECHILD, MODULE_INTERRUPTED, MODULE_RETRY_SPARINGLY,
	  "was not read, since cprof-worker was killed or could not start",
	  "check cprof's limits on memory and processes" },
	{ -ENOTSUP, MODULE_INTERRUPTED, MODULE_RETRY_SOON,
	  "was not read, since the sandbox for that could not start",
	  "let cprof fork and use seccomp" },
	{ -EMFILE, MODULE_INTERRUPTED, MODULE_RETRY_SOON,
	  "was not read, since cprof may open no more files", "raise `ulimit -n` or LimitNOFILE=" },
	{ -ENOMEM, MODULE_INTERRUPTED, MODULE_RETRY_SPARINGLY,
	  "was not read, since cprof ran out of memory",
	  "raise `ulimit -v`, or give cprof more memory" },
	{ -EFBIG, MODULE_INTERRUPTED, MODULE_RETRY_SPARINGLY,
	  "was not read, since cprof may not write a file as large as that takes",
	  "raise `ulimit -f` or LimitFSIZE=" },
	{ -EIO, MODULE_INTERRUPTED, MODULE_RETRY_SOON, "gave an error when it was read",
	  "check its file system" },
};

static int usual_spelling(int err)
{
	switch (err) {
	case -EPERM:
		return -EACCES;
	case -EBADMSG:
	case -EFAULT:
		return -ENOEXEC;
	case -EPIPE:
	case -ECONNRESET:
		return -ECHILD;
	case -ENFILE:
	case -ETOOMANYREFS:
		return -EMFILE;
	case -ENOSPC:
		return -ENOMEM;
	default:
		return err;
	}
}

const struct module_failure *module_failure_of(int err)
{
	const struct module_failure *failure = module_failures;

	while (failure->err != usual_spelling(err) && failure->err != -EIO)
		failure++;
	return failure;
}
