#include "profile/filter.h"

#include <errno.h>
#include <string.h>

#include "base/log.h"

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

static bool has_number(const struct label_filter *wanted, uint32_t number)
{
	for (size_t i = 0; i < wanted->count; i++)
		if (wanted->numbers[i] == number)
			return true;
	return false;
}

bool filter_keeps_labels(const struct filter *filter, const struct profile *profile,
			 const struct labels *labels)
{
	for (enum label label = 0; filter && label < LABEL_COUNT; label++) {
		const struct label_filter *wanted = &filter->by[label];
		const struct label_spec *spec = &label_specs[label];
		const char *text = wanted->text ? profile_string(profile, labels->of[label]) : NULL;

		if (wanted->count && !has_number(wanted, labels->of[label]))
			return false;
		if (wanted->text && strcmp(wanted->text, text) != 0 &&
		    !(spec->matches && spec->matches(wanted->text, text)))
			return false;
	}
	return true;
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
