#include "resolve/stack/sample_labels.h"

#include <stdlib.h>
#include <string.h>

struct sample_labels {
	uint32_t of[LABEL_COUNT]; /* a number, or where the text starts */
	char texts[];
};

struct label_value {
	const char *text; /* or NULL */
	uint32_t number;
};

static struct sample_labels *pack(const struct label_value *values)
{
	struct sample_labels *labels;
	size_t size = 1;

	for (enum label label = 0; label < LABEL_COUNT; label++)
		size += values[label].text ? strlen(values[label].text) + 1 : 0;
	labels = calloc(1, sizeof(*labels) + size);
	size = 1;
	for (enum label label = 0; labels && label < LABEL_COUNT; label++) {
		labels->of[label] = values[label].text ? size : values[label].number;
		if (values[label].text)
			size = stpcpy(labels->texts + size, values[label].text) + 1 - labels->texts;
	}
	return labels;
}

struct sample_labels *sample_labels_new(const struct task_facts *task,
					const struct sampled_process *sampled)
{
	const struct cgroup_labels *cgroup = sampled ? sampled_process_cgroup(sampled) : NULL;
	char comm[COMM_SIZE + 1] = "";
	const struct label_value values[LABEL_COUNT] = {
		[LABEL_COMM].text = memcpy(comm, task->comm, COMM_SIZE),
		[LABEL_PID].number = task->pid,
		[LABEL_UNIT].text = cgroup ? cgroup->unit : NULL,
		[LABEL_CONTAINER].text = cgroup ? cgroup->container : NULL,
		[LABEL_THREAD].number = task->tid,
		[LABEL_POD].text = cgroup ? cgroup->pod : NULL,
	};

	return pack(values);
}

const char *sample_labels_text(const struct sample_labels *labels, enum label label)
{
	return labels->texts + labels->of[label];
}

uint32_t sample_labels_add(const struct sample_labels *labels, const char *const later[LABEL_COUNT],
			   struct profile *profile)
{
	struct labels set;

	for (enum label label = 0; label < LABEL_COUNT; label++)
		set.of[label] =
			label_specs[label].is_number ?
				labels->of[label] :
				profile_add_text(profile,
						 later[label] ?: sample_labels_text(labels, label));
	return profile_add_labels(profile, &set);
}
