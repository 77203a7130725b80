#include "push/labels.h"

#include <ctype.h>
#include <errno.h>

#include "base/log.h"
#include "base/text.h"

/* Pyroscope's defaults. */
#define MAX_NAME 1024
#define MAX_VALUE 2048

const char *labelling_check(const char *label)
{
	size_t length = 0, size;
	char value[MAX_VALUE];

	while (isalnum((unsigned char)label[length]) || label[length] == '_' ||
	       (length && label[length] == '.'))
		length++;
	if (!length || length > MAX_NAME || isdigit((unsigned char)*label) ||
	    label[length] != '=' || !label[length + 1])
		return "give NAME=VALUE, with a name of letters, digits and _";
	if (text_starts_with(label, "__") || text_starts_with(label, "service_name=") ||
	    text_starts_with(label, "service.name="))
		return "that name is reserved; choose another";
	label += length + 1;
	size = strnlen(label, sizeof(value));
	memcpy(value, label, size);
	if (label[size] || text_make_printable(value, size) != size ||
	    memcmp(value, label, size) != 0)
		return "give a value of at most 2048 bytes of printable UTF-8";
	return NULL;
}

static bool is_set(const struct labelling *labelling, const char *name, size_t size)
{
	for (size_t i = 0; i < labelling->own_count; i++)
		if (labelling->own[i].name_size == size &&
		    !memcmp(labelling->own[i].name, name, size))
			return true;
	return false;
}

int labelling_init(struct labelling *labelling, const struct protocol *protocol,
		   const char *const *labels, size_t count, bool has_pod)
{
	*labelling = (struct labelling){ 0 };
	if (count > protocol->max_labels)
		return log_error(-EINVAL, "too many labels: give at most %zu",
				 protocol->max_labels);
	for (size_t i = 0; i < count; i++) {
		const char *name = text_starts_with(labels[i], "host=") ?
					   protocol->label_names[SERIES_HOST] :
					   labels[i];
		size_t size = strcspn(name, "=");

		if (is_set(labelling, name, size))
			return log_error(-EINVAL, "the label %.*s is set twice: drop one",
					 (int)size, name);
		if (memchr(name, '.', size) && !protocol->allows_dots)
			return log_error(
				-EINVAL,
				"the label %.*s has a dot, which takes --protocol otlp: write _ for it",
				(int)size, name);
		labelling->own[labelling->own_count++] =
			(struct label_pair){ name, strchr(labels[i], '=') + 1, size };
	}
	for (enum series_label label = 0; label < SERIES_LABEL_COUNT; label++) {
		const char *name = protocol->label_names[label];

		if (!name || is_set(labelling, name, strlen(name)))
			continue;
		labelling->names[label] = name;
		labelling->splits |= (series_set)(label != SERIES_POD || has_pod) << label;
	}
	return 0;
}

size_t labelling_apply(const struct labelling *labelling, const struct series *series,
		       struct label_pair labels[MAX_LABELS])
{
	size_t count = 0;

	for (enum series_label label = 0; label < SERIES_LABEL_COUNT; label++)
		if (labelling->names[label] && *series->labels[label])
			labels[count++] =
				(struct label_pair){ labelling->names[label], series->labels[label],
						     strlen(labelling->names[label]) };
	memcpy(labels + count, labelling->own, labelling->own_count * sizeof(*labels));
	return count + labelling->own_count;
}
