#include "base/shortage.h"

#include <errno.h>
#include <stdbool.h>
#include <sys/resource.h>

static bool is_limited(int resource)
{
	struct rlimit limit;

	return !getrlimit(resource, &limit) && limit.rlim_cur != RLIM_INFINITY;
}

const char *shortage_cure(int err, const char *otherwise)
{
	if (err == -EMFILE)
		return "allow more open files with `ulimit -n`";
	if (err == -ENFILE)
		return "allow more open files with the sysctl fs.file-max";
	if (err != -ENOMEM)
		return otherwise;
	if (is_limited(RLIMIT_AS))
		return "allow more memory with `ulimit -v`";
	if (is_limited(RLIMIT_DATA))
		return "allow more memory with `ulimit -d`";
	return "free some memory, or raise the limit of cprof's cgroup";
}
