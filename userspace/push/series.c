#include "push/series.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "push/service_name.h"

/* The server would silently drop the frames nearest the leaf. */
#define MAX_DEPTH 1000

/* And it would leave a sample with no frame out of its graphs. */
#define NO_STACK "[no stack]"

#define MAX_VALUE 255

struct placed_sample {
	const struct series *series;
	struct sample sample;
};

static struct span name_of_host(const struct profile *profile, const struct labels *labels)
{
	(void)labels;
	return span_of(profile_string(profile, profile_info(profile)->host));
}

static void label_series(struct series *series, struct profile *interval, uint32_t labels,
			 series_set splits)
{
	struct span (*const namers[])(const struct profile *, const struct labels *) = {
		[SERIES_SERVICE] = splits ? name_of_service : name_of_service_in_first_release,
		[SERIES_HOST] = name_of_host,
		[SERIES_NAMESPACE] = name_of_namespace,
		[SERIES_CONTAINER] = name_of_container,
		[SERIES_CONTAINER_IN_POD] = name_of_container_in_pod,
		[SERIES_POD] = name_of_pod,
		[SERIES_EXECUTABLE] = name_of_executable,
	};

	for (enum series_label label = 0; label < SERIES_LABEL_COUNT; label++) {
		struct span name = { "", 0 };
		char value[MAX_VALUE];

		if (label <= SERIES_HOST || (splits >> label & 1))
			name = namers[label](interval, profile_labels(interval, labels));
		name.size = MIN(name.size, sizeof(value));
		name.size = text_make_printable(memcpy(value, name.data, name.size), name.size);
		series->labels[label] =
			profile_string(interval, profile_add_string(interval, value, name.size));
	}
}

/* The server keeps neither addresses nor offsets, and without them many stacks are the same. */
static uint32_t plain_stack(struct profile *interval, uint32_t stack)
{
	size_t depth;
	const uint32_t *frames = profile_stack(interval, stack, &depth);
	uint32_t plain[MAX_DEPTH];

	for (size_t i = 0; i < MIN(depth, MAX_DEPTH); i++) {
		struct frame frame = *profile_frame(interval, frames[i]);

		frame.address = frame.offset = 0;
		frame.flags &= ~FRAME_HAS_OFFSET;
		plain[i] = profile_add_frame(interval, &frame);
	}
	if (depth > MAX_DEPTH)
		plain[MAX_DEPTH - 1] = profile_add_marker(interval, PROFILE_TRUNCATED);
	return profile_add_stack(interval, plain, MIN(depth, MAX_DEPTH));
}

static int compare_series(const struct series *left, const struct series *right)
{
	int order = 0;

	for (size_t label = 0; left != right && !order && label < SERIES_LABEL_COUNT; label++)
		order = strcmp(left->labels[label], right->labels[label]);
	return order;
}

static int compare_samples(const void *a, const void *b)
{
	const struct placed_sample *left = a, *right = b;

	return compare_series(left->series, right->series) ?:
		       COMPARE(left->sample.stack, right->sample.stack);
}

/* They are sorted, and the list has room for all their samples. */
static int gather(struct series_list *list, struct profile *interval,
		  const struct placed_sample *placed, size_t count)
{
	for (const struct placed_sample *one = placed; one < placed + count; one++) {
		struct sample *sum;

		if (one == placed || compare_series(one[-1].series, one->series)) {
			if (array_push(&list->series, *one->series))
				return -ENOMEM;
			list->series.items[list->series.count - 1].start = list->samples.count;
		}
		if (one == placed || compare_samples(one - 1, one))
			list->samples.items[list->samples.count++] = (struct sample){ 0 };
		list->series.items[list->series.count - 1].end = list->samples.count;
		sum = &list->samples.items[list->samples.count - 1];
		sum->stack =
			one->sample.stack ?:
					    profile_add_stack(
						    interval,
						    &(uint32_t){ profile_add_marker(interval, NO_STACK) }, 1);
		sum->value += one->sample.value;
		sum->waits += one->sample.waits;
	}
	return profile_error(interval);
}

int series_list_make(struct series_list *list, struct profile *interval, series_set splits)
{
	size_t count;
	const struct sample *samples = profile_samples(interval, &count);
	struct series *by_labels = calloc(profile_labels_count(interval), sizeof(*by_labels));
	struct placed_sample *placed = calloc(count + 1, sizeof(*placed));
	int err = by_labels && placed ? array_reserve(&list->samples, count) : -ENOMEM;

	for (size_t i = 0; !err && i < count; i++) {
		struct series *series = &by_labels[samples[i].labels];

		if (!series->labels[SERIES_SERVICE])
			label_series(series, interval, samples[i].labels, splits);
		placed[i] = (struct placed_sample){ series, samples[i] };
		placed[i].sample.stack = plain_stack(interval, samples[i].stack);
	}
	if (!err) {
		qsort(placed, count, sizeof(*placed), compare_samples);
		err = gather(list, interval, placed, count);
	}
	free(by_labels);
	free(placed);
	return err;
}

void series_list_free(struct series_list *list)
{
	array_free(&list->series);
	array_free(&list->samples);
}
