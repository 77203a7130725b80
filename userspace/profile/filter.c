#include "profile/filter.h"

#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"

int filter_set_pattern(struct filter *filter, enum filter_pattern which, const char *pattern)
{
	const char *option = filter_pattern_option(which);
	int err = regcomp(&filter->patterns[which], pattern, REG_EXTENDED | REG_NOSUB);
	char cause[128];

	if (err == REG_ESPACE)
		return log_error(-ENOMEM, "out of memory for --%s", option);
	if (err) {
		regerror(err, &filter->patterns[which], cause, sizeof(cause));
		return log_error(-EINVAL,
				 "--%s '%s': %s; put \\ before a character to match it as it is",
				 option, pattern, cause);
	}
	filter->has_patterns |= 1U << which;
	filter->pattern_texts[which] = pattern;
	return 0;
}

void filter_free(struct filter *filter)
{
	for (enum filter_pattern which = 0; which < FILTER_PATTERNS; which++)
		if (filter->has_patterns >> which & 1)
			regfree(&filter->patterns[which]);
	filter->has_patterns = 0;
}

bool filter_is_set(const struct filter *filter)
{
	for (enum label label = 0; filter && label < LABEL_COUNT; label++)
		if (filter_has_label(filter, label))
			return true;
	return filter_reads_stacks(filter);
}

static bool has_number(const struct label_filter *wanted, uint32_t number)
{
	for (size_t i = 0; i < wanted->count; i++)
		if (wanted->numbers[i] == number)
			return true;
	return false;
}

bool filter_keeps_label(const struct filter *filter, const struct profile *profile,
			const struct labels *labels, enum label label)
{
	const struct label_filter *wanted = &filter->by[label];
	const struct label_spec *spec = &label_specs[label];
	const char *text;

	if (!wanted->text)
		return !wanted->count || has_number(wanted, labels->of[label]);
	text = profile_string(profile, labels_get(labels, label));
	if (wanted->is_exact)
		return !strcmp(wanted->text, text);
	/* Once the container or the pod is given, its units need no prefix. */
	if (label == LABEL_UNIT && !strchr(wanted->text, '/') &&
	    (filter_has_label(filter, LABEL_CONTAINER) || filter_has_label(filter, LABEL_POD)))
		text = text_basename(text);
	if (label == LABEL_PROCESS && !labels->of[label])
		spec = &label_specs[LABEL_COMM];
	return !strcmp(wanted->text, text) || (spec->matches && spec->matches(wanted->text, text));
}

int filter_match_frame(const struct filter *filter, const char *name)
{
	int matches = 0;

	for (enum filter_pattern which = 0; which < FILTER_PATTERNS; which++) {
		if (!(filter->has_patterns >> which & 1))
			continue;
		errno = 0;
		if (!regexec(&filter->patterns[which], name, 0, NULL, 0))
			matches |= 1 << which;
		else if (errno == ENOMEM) /* glibc returns REG_NOMATCH for that too */
			return -ENOMEM;
	}
	return matches;
}
