#include "profile/filter.h"

#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"

int filter_set_grep(struct filter *filter, const char *pattern)
{
	char cause[128];
	int err;

	filter_free(filter);
	err = regcomp(&filter->grep, pattern, REG_EXTENDED | REG_NOSUB);
	if (err == REG_ESPACE)
		return log_error(-ENOMEM, "out of memory for --grep");
	if (err) {
		regerror(err, &filter->grep, cause, sizeof(cause));
		return log_error(-EINVAL,
				 "--grep '%s': %s; put \\ before a character to match it as it is",
				 pattern, cause);
	}
	filter->greps = true;
	return 0;
}

void filter_free(struct filter *filter)
{
	if (filter->greps)
		regfree(&filter->grep);
	filter->greps = false;
}

static bool pid_matches(const struct filter *filter, uint32_t pid)
{
	for (size_t i = 0; i < filter->pid_count; i++)
		if (filter->pids[i] == pid)
			return true;
	return !filter->pid_count;
}

/* People copy "Worker_1" from a flame graph, and type names longer than the kernel keeps. */
static bool comm_matches(const char *wanted, const char *comm)
{
	size_t i = 0;

	for (; comm[i]; i++)
		if (wanted[i] != comm[i] && !(wanted[i] == '_' && comm[i] == ' ') &&
		    !(wanted[i] == ':' && comm[i] == ';'))
			return false;
	return !wanted[i] || i == COMM_MAX_LENGTH;
}

static bool unit_matches(const char *wanted, const char *unit)
{
	const char *rest;

	if (!text_starts_with(unit, wanted))
		return false;
	rest = unit + strlen(wanted);
	return !*rest || strcmp(rest, ".service") == 0;
}

bool filter_keeps_labels(const struct filter *filter, uint32_t pid, const char *comm,
			 const char *unit, const char *container)
{
	if (!filter)
		return true;
	return pid_matches(filter, pid) && (!filter->comm || comm_matches(filter->comm, comm)) &&
	       (!filter->unit || unit_matches(filter->unit, unit)) &&
	       (!filter->container ||
		(*container && text_starts_with(container, filter->container)));
}

bool filter_greps(const struct filter *filter)
{
	return filter && filter->greps;
}

int filter_matches_frame(const struct filter *filter, const char *name)
{
	errno = 0;
	if (!filter_greps(filter) || !regexec(&filter->grep, name, 0, NULL, 0))
		return 1;
	/* glibc returns REG_NOMATCH for a lack of memory too. */
	return errno == ENOMEM ? -ENOMEM : 0;
}
