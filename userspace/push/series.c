#include "push/series.h"

#include <errno.h>
#include <string.h>

#include "base/container_id.h"
#include "base/text.h"

/* The server would silently drop the frames nearest the leaf. */
#define MAX_DEPTH 1000

#define MAX_SERVICE_NAME 255
#define NO_SERVICE "unknown_service"

static const char *service_of(struct profile *interval, const struct labels *labels)
{
	const char *text = NO_SERVICE;
	char name[MAX_SERVICE_NAME];
	size_t size = strlen(text);
	unsigned int rank = 0;

	for (enum label label = 0; label < LABEL_COUNT; label++) {
		const struct label_spec *spec = &label_specs[label];
		const char *value = spec->service_rank > rank ?
					    profile_string(interval, labels->of[label]) :
					    "";

		/* Series keep their names: a guest's name is none, nor the container of a unit. */
		if (!*value || (label == LABEL_CONTAINER && !container_is_id(value)))
			continue;
		rank = spec->service_rank;
		text = label == LABEL_UNIT ? text_basename(value) : value;
		size = MIN(label_shown_size(label, text), sizeof(name));
	}
	memcpy(name, text, size);
	return profile_string(interval,
			      profile_add_string(interval, name, text_make_printable(name, size)));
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

static int compare_stacks(const void *a, const void *b)
{
	const struct series_stack *left = a, *right = b;

	return strcmp(left->service, right->service) ?:
		       COMPARE(left->sample.stack, right->sample.stack);
}

static void merge_equal_stacks(struct series_list *list)
{
	struct series_stack *stacks = list->stacks.items;
	size_t kept = 0;

	array_sort(&list->stacks, compare_stacks);
	array_for_each(stack, &list->stacks) {
		if (kept && !compare_stacks(&stacks[kept - 1], stack)) {
			stacks[kept - 1].sample.value += stack->sample.value;
			stacks[kept - 1].sample.waits += stack->sample.waits;
		} else {
			stacks[kept++] = *stack;
		}
	}
	list->stacks.count = kept;
}

int series_list_make(struct series_list *list, struct profile *interval)
{
	size_t count;
	const struct sample *samples = profile_samples(interval, &count);

	list->stacks.count = 0;
	if (array_reserve(&list->stacks, count))
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		list->stacks.items[list->stacks.count++] = (struct series_stack){
			.service =
				service_of(interval, profile_labels(interval, samples[i].labels)),
			.sample = { .stack = plain_stack(interval, samples[i].stack),
				    .value = samples[i].value,
				    .waits = samples[i].waits },
		};
	merge_equal_stacks(list);
	return profile_error(interval);
}
