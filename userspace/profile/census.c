#include "profile/census.h"

#include <string.h>

#include "base/text.h"

#define MAX_VALUES 4096
#define MAX_PIDS 65536
#define SHOWN_VALUES 10
#define SHOWN_SIZE 80

enum {
	PID_KEPT = 1,
	PID_CROWDED = 2,
};

struct census_value {
	uint32_t number;
	char text[SHOWN_SIZE + 1]; /* of a number: the comm */
};

static void add_value(struct census_label *seen, uint32_t number, const char *text, size_t size,
		      uint64_t count)
{
	struct census_value value = { .number = number };
	uint32_t id;

	size = MIN(size, SHOWN_SIZE);
	memcpy(value.text, text, size);
	size += offsetof(struct census_value, text);
	if (!intern_find(&seen->values, &value, size, &id)) {
		if (seen->counts.count == MAX_VALUES || array_push(&seen->counts, 1))
			return;
		if (intern_add(&seen->values, &value, size, &id) < 0) {
			seen->counts.count--;
			return;
		}
	}
	seen->counts.items[id] += count;
}

static bool may_miss_crowds(const struct filter *filter, const struct profile *profile)
{
	return mode_specs[profile_info(profile)->mode].is_time &&
	       (filter_has_label(filter, LABEL_COMM) || filter_has_label(filter, LABEL_THREAD));
}

static bool is_refused_crowd(const struct filter *filter, const struct profile *profile,
			     const struct labels *labels)
{
	const char *wanted = filter->by[LABEL_COMM].text;
	const char *comm = profile_string(profile, labels->of[LABEL_COMM]);

	return !labels->of[LABEL_THREAD] &&
	       (!wanted || (text_ends_with(comm, "*") && strcmp(wanted, comm) != 0 &&
			    !strncmp(wanted, comm, strlen(comm) - 1)));
}

static void mark_pid(struct census *census, const struct labels *labels, uintptr_t marks)
{
	marks |= (uintptr_t)table_get(&census->pids, labels->of[LABEL_PID]);
	census->has_refused_crowd |= marks == (PID_KEPT | PID_CROWDED);
	if (census->pids.count < MAX_PIDS)
		(void)table_put(&census->pids, labels->of[LABEL_PID], (void *)marks);
}

void census_add_kept(struct census *census, const struct filter *filter,
		     const struct profile *profile, const struct labels *labels)
{
	census->is_closed = true;
	if (may_miss_crowds(filter, profile))
		mark_pid(census, labels, PID_KEPT);
}

void census_add(struct census *census, const struct filter *filter, const struct profile *profile,
		const struct labels *labels, uint64_t count)
{
	if (may_miss_crowds(filter, profile) && is_refused_crowd(filter, profile, labels))
		mark_pid(census, labels, PID_CROWDED);
	for (enum label label = 0; !census->is_closed && label < LABEL_PUBLIC_COUNT; label++) {
		const struct label_spec *spec = &label_specs[label];
		uint32_t value = labels_get(labels, label);
		const char *text;

		if (!value || value == LABEL_MERGED ||
		    (label != LABEL_PROCESS && !filter_has_label(filter, label)))
			continue;
		text = profile_string(profile, spec->is_number ? labels->of[LABEL_COMM] : value);
		add_value(&census->of[label], spec->is_number ? value : 0, text,
			  label_shown_size(label, text), count);
		census->of[label].has_match |= filter_keeps_label(filter, profile, labels, label);
	}
}

static bool comes_before(const struct census_label *seen, uint32_t id, uint32_t other)
{
	const struct census_value *a = intern_data(&seen->values, id);
	const struct census_value *b = intern_data(&seen->values, other);

	return (COMPARE(seen->counts.items[other], seen->counts.items[id]) ?:
			COMPARE(a->number, b->number)			   ?:
			strcmp(a->text, b->text)) < 0;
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
			largest = comes_before(seen, id, largest) ? id : largest;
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
	table_free(&census->pids);
}
