#include "profile/census.h"

#include <string.h>

#include "base/text.h"

#define MAX_VALUES 4096
#define SHOWN_VALUES 10
#define SHOWN_SIZE 80

struct census_value {
	uint32_t number;
	char text[SHOWN_SIZE + 1]; /* of a number: the comm */
};

static void add_value(struct census_label *seen, uint32_t number, const char *text, size_t size)
{
	struct census_value value = { .number = number };
	uint32_t id;

	size = MIN(size, SHOWN_SIZE);
	memcpy(value.text, text, size);
	size += offsetof(struct census_value, text);
	if (!intern_find(&seen->values, &value, size, &id)) {
		if (seen->counts.count == MAX_VALUES || array_push(&seen->counts, 0))
			return;
		if (intern_add(&seen->values, &value, size, &id) < 0) {
			seen->counts.count--;
			return;
		}
	}
	seen->counts.items[id]++;
}

static bool may_hold_thread(const struct filter *filter, const struct profile *profile,
			    const struct labels *labels)
{
	const char *wanted = filter->by[LABEL_COMM].text;
	const char *comm = profile_string(profile, labels->of[LABEL_COMM]);

	if (!mode_specs[profile_info(profile)->mode].is_time || labels->of[LABEL_THREAD])
		return false;
	return wanted ? text_ends_with(comm, "*") && strcmp(wanted, comm) != 0 &&
				!strncmp(wanted, comm, strlen(comm) - 1) :
			filter_has_label(filter, LABEL_THREAD);
}

void census_add(struct census *census, const struct filter *filter, const struct profile *profile,
		const struct labels *labels, bool is_kept)
{
	census->is_closed |= is_kept;
	if (is_kept)
		census->kept_pid = labels->of[LABEL_PID];
	else if (labels->of[LABEL_PID] == census->kept_pid)
		census->has_refused_crowd |= may_hold_thread(filter, profile, labels);
	for (enum label label = 0; !census->is_closed && label < LABEL_PUBLIC_COUNT; label++) {
		const struct label_spec *spec = &label_specs[label];
		uint32_t value = labels_get(labels, label);
		const char *text;

		if (!value || (label != LABEL_PROCESS && !filter_has_label(filter, label)))
			continue;
		text = profile_string(profile, spec->is_number ? labels->of[LABEL_COMM] : value);
		add_value(&census->of[label], spec->is_number ? value : 0, text,
			  label_shown_size(label, text));
		census->of[label].has_match |= filter_keeps_label(filter, profile, labels, label);
	}
}

/* The most frequent first. It uses the counts up. */
static void describe_label(struct census_label *seen, enum label label, struct buffer *out)
{
	size_t count = seen->counts.count;

	if (!count)
		buffer_printf(out, "; no sample has a %s", label_specs[label].name);
	else
		buffer_printf(out, "; there is --%s", label_option(label));
	for (size_t shown = 0; shown < MIN(count, SHOWN_VALUES); shown++) {
		const struct census_value *value;
		uint32_t largest = 0;

		for (uint32_t id = 0; id < count; id++)
			largest =
				seen->counts.items[id] > seen->counts.items[largest] ? id : largest;
		seen->counts.items[largest] = 0;
		value = intern_data(&seen->values, largest);
		buffer_append_string(out, shown ? ", " : " ");
		if (value->number)
			buffer_printf(out, "%u (%s)", value->number, value->text);
		else
			buffer_printf(out, "'%s'", value->text);
	}
	if (count > SHOWN_VALUES)
		buffer_printf(out, " and more, which -f top --by %s lists",
			      label_specs[label].name);
}

void census_describe(struct census *census, const struct filter *filter, struct buffer *out)
{
	bool is_told = false;

	for (enum label label = 0; label < LABEL_PUBLIC_COUNT; label++) {
		if (label == LABEL_PROCESS || !filter_has_label(filter, label) ||
		    census->of[label].has_match)
			continue;
		describe_label(&census->of[label], label, out);
		/* People take the comm for the program's name. */
		is_told |= label != LABEL_COMM;
	}
	if (census->of[LABEL_PROCESS].counts.count &&
	    (!is_told || !census->of[LABEL_PROCESS].has_match))
		describe_label(&census->of[LABEL_PROCESS], LABEL_PROCESS, out);
}

void census_free(struct census *census)
{
	for (enum label label = 0; label < LABEL_COUNT; label++) {
		intern_free(&census->of[label].values);
		array_free(&census->of[label].counts);
	}
}
