#include "profile/timed_samples.h"

#include <errno.h>

/* What a slice costs beside its pairs, as a number of those. */
#define SLICE_COST 24

static void note_sample(void *timed, uint32_t place, uint64_t value)
{
	time_slices_add(&((struct timed_samples *)timed)->stacks, place, value);
}

void timed_samples_watch(struct timed_samples *timed, struct profile *sum, size_t most_pairs)
{
	timed->most_pairs = most_pairs;
	timed->loads.keeps_peaks = true;
	timed->judge.profile = sum;
	profile_watch_samples(sum, note_sample, timed);
}

struct load_source load_source_of(struct wait_judge *judge, const struct sample *sample)
{
	const struct profile *profile = judge->profile;
	const struct labels *labels = profile_labels(profile, sample->labels);
	size_t depth;
	const uint32_t *frames = profile_stack(profile, sample->stack, &depth);

	return (struct load_source){
		profile_string(profile, labels_get(labels, LABEL_PROCESS)),
		mode_specs[profile_info(profile)->mode].is_time ?
			wait_kind_of(judge, frames, depth, labels->of[LABEL_WAIT]) :
			WAIT_OTHER,
	};
}

static int find_sources(struct timed_samples *timed)
{
	size_t count;
	const struct sample *samples = profile_samples(timed->judge.profile, &count);
	struct buffer text = { 0 };
	int err = 0;

	while (!err && timed->source_keys.count < count) {
		struct load_source source =
			load_source_of(&timed->judge, &samples[timed->source_keys.count]);
		uint32_t key;

		buffer_resize(&text, 0);
		buffer_append_byte(&text, source.kind == WAIT_IDLE);
		buffer_append_string(&text, source.process);
		if (text.error || intern_add(&timed->sources, text.data, text.size, &key) < 0)
			err = -ENOMEM;
		else
			err = array_push(&timed->source_keys, key);
	}
	buffer_free(&text);
	return err;
}

static size_t size_of(const struct time_slices *slices)
{
	return slices->count + SLICE_COST * slices->all.count;
}

/* Joining makes room for a quarter more, so that it is rare. */
static int keep_within(struct time_slices *slices, size_t most)
{
	uint64_t step = slices->step;

	/* Slices have a key each at least, so with very many keys there is no getting below that.
	 */
	most = MAX(most, 4 * slices->sums.count);
	if (size_of(slices) <= most)
		return slices->error;
	do
		time_slices_join(slices, step);
	while (size_of(slices) > most / 4 * 3 && (step = time_slices_next_step(slices, step)));
	return slices->error;
}

int timed_samples_end_interval(struct timed_samples *timed, const struct profile_info *info)
{
	struct time_slice span = { .start = info->start,
				   .end = info->start + info->duration,
				   .recorded = profile_recorded_time(info) };
	int err = timed->stacks.error ?: find_sources(timed);

	if (err)
		return err;
	array_for_each(place, &timed->stacks.keys) {
		uint64_t value = timed->stacks.sums.items[*place];

		time_slices_add(&timed->loads, timed->source_keys.items[*place], value);
		span.value += value;
	}
	span.time = (double)span.value * (double)profile_value_time(info);
	time_slices_end(&timed->stacks, &span);
	time_slices_end(&timed->loads, &span);
	return keep_within(&timed->stacks, timed->most_pairs) ?:
		       keep_within(&timed->loads, timed->most_pairs);
}

void timed_samples_free(struct timed_samples *timed)
{
	time_slices_free(&timed->stacks);
	time_slices_free(&timed->loads);
	intern_free(&timed->sources);
	wait_judge_free(&timed->judge);
	array_free(&timed->source_keys);
}
