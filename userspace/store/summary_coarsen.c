/* What each level of summary gives up. No level changes the total of a program, unit or pod. */
#include "base/clock.h"
#include "base/macros.h"
#include "base/table.h"
#include "profile/fold.h"
#include "store/segment.h"
#include "store/summary.h"

/* A thing is rare if it has less than 1 in so many of the summary's total. 0 keeps all. */
static const struct level {
	uint64_t load_step, sample_step;
	uint64_t ids, stacks, leaves;
} levels[SEGMENT_LEVELS] = {
	[2] = { 0, 5 * MINUTE, 1000, 0, 0 },
	[SUMMARY_FIRST_FOLDED] = { 0, HOUR, 1000, 20000, 0 },
	[4] = { MINUTE, HOUR, 200, 500, 500 },
	[5] = { 5 * MINUTE, HOUR, 20, 20, 50 },
};

void summary_append_losses(struct buffer *out, unsigned int level, enum profile_mode mode,
			   enum profile_detail detail)
{
	uint64_t step = summary_step(level, detail);
	bool has_frames = detail && !mode_specs[mode].is_time;
	const char *losses[4];
	size_t count = 0;

	if (level && has_frames)
		losses[count++] = "the offsets within functions";
	if (levels[level].ids)
		losses[count++] = "the ids of minor processes and threads";
	if (step && !detail)
		losses[count++] =
			step == MINUTE ? "times within a minute" : "times within 5 minutes";
	else if (step)
		losses[count++] = step < HOUR ? "the times of stacks within 5 minutes" :
						"the times of stacks within an hour";
	if (levels[level].stacks && has_frames)
		losses[count++] = "the inner frames of rare stacks, which show as " PROFILE_COARSE;
	for (size_t i = 0; i < count; i++)
		buffer_printf(out, "%s%s", !i ? "" : (i + 1 < count ? ", " : ", and "), losses[i]);
}

uint64_t summary_step(unsigned int level, enum profile_detail table)
{
	return table == DETAIL_LOAD ? levels[level].load_step : levels[level].sample_step;
}

static uint64_t id_key(const struct labels *labels, enum label label)
{
	return (uint64_t)label << 32 | labels->of[label];
}

static void merge_ids_of(struct profile *profile, struct summary_table *table,
			 const struct table *totals, uint64_t least)
{
	array_for_each(sample, &table->samples) {
		struct labels labels = *profile_labels(profile, sample->labels);

		for (enum label label = 0; label < LABEL_COUNT; label++)
			if (label_specs[label].is_number &&
			    (uintptr_t)table_get(totals, id_key(&labels, label)) < least)
				labels_merge(&labels, label);
		sample->labels = profile_add_labels(profile, &labels);
	}
}

static int merge_ids(struct summary *summary, uint64_t least)
{
	struct table totals = { 0 };
	int err = 0;

	array_for_each(sample, &summary->load.samples) {
		for (enum label label = 0; !err && sample->value && label < LABEL_COUNT; label++) {
			uint64_t key =
				id_key(profile_labels(summary->profile, sample->labels), label);

			if (label_specs[label].is_number)
				err = table_put(&totals, key,
						(void *)((uintptr_t)table_get(&totals, key) +
							 sample->value));
		}
	}
	merge_ids_of(summary->profile, &summary->load, &totals, least);
	merge_ids_of(summary->profile, &summary->samples, &totals, least);
	table_free(&totals);
	return err;
}

int summary_coarsen(struct summary *summary, unsigned int number)
{
	const struct level *level = &levels[number];
	uint64_t total = 0;
	int err;

	array_for_each(sample, &summary->load.samples)
		total += sample->value;
	err = level->ids ? merge_ids(summary, total / level->ids) : 0;
	/* What a thread waits for can be told only from its whole stack. */
	if (err || !level->stacks || mode_specs[profile_info(summary->profile)->mode].is_time)
		return err;
	return fold_stacks(summary->profile, summary->samples.samples.items,
			   summary->samples.samples.count, total / level->stacks,
			   level->leaves ? total / level->leaves : 0);
}
