/* What each level of summary gives up. No level changes the total of a program, unit or pod. */
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/table.h"
#include "profile/sorted_stacks.h"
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

/*
 * For each stack, how many of its frames from the root have at least `least` under them. The stacks
 * under a frame stand together, so that is the most that any run of such weight around it shares.
 */
static void find_heavy_depths(const struct sorted_stacks *sorted, uint64_t least, uint32_t *depths)
{
	const struct sorted_stack *stacks = sorted->stacks.items;
	size_t count = sorted->stacks.count;

	for (size_t first = 0; first < count; first++) {
		uint64_t value = stacks[first].value;
		uint32_t shared = stacks[first].depth;

		depths[first] = first ? MIN(depths[first - 1], stacks[first].shared) : 0;
		for (size_t next = first + 1; value < least && shared > depths[first]; next++) {
			shared = next < count ? MIN(shared, stacks[next].shared) : 0;
			value += next < count ? stacks[next].value : 0;
		}
		depths[first] = MAX(depths[first], shared);
	}
}

/* The outer frames that are heavy stay, and so does the leaf if `keeps_leaf`. */
static uint32_t fold(struct profile *profile, const struct sorted_stack *stack, uint32_t heavy,
		     bool keeps_leaf, uint32_t *frames)
{
	uint32_t marker = profile_add_marker(profile, PROFILE_COARSE);
	size_t depth = 0;

	if (heavy + keeps_leaf >= stack->depth)
		return stack->id;
	if (keeps_leaf && stack->frames[0] != marker)
		frames[depth++] = stack->frames[0];
	if (!heavy || stack->frames[stack->depth - heavy] != marker)
		frames[depth++] = marker;
	memcpy(frames + depth, stack->frames + stack->depth - heavy, heavy * sizeof(*frames));
	return profile_add_stack(profile, frames, depth + heavy);
}

static int fold_stacks(struct summary *summary, uint64_t least, uint64_t least_leaf)
{
	struct profile *profile = summary->profile;
	struct summary_table *table = &summary->samples;
	uint64_t *leaves = calloc(profile_frame_count(profile) + 1, sizeof(*leaves));
	uint32_t *depths = calloc(profile_stack_count(profile), sizeof(*depths));
	uint32_t *folded = calloc(profile_stack_count(profile), sizeof(*folded));
	struct sorted_stacks sorted = { 0 };
	ARRAY(uint32_t) frames = { 0 };
	int err = leaves && depths && folded ? 0 : -ENOMEM;

	err = err   ?:
		      sorted_stacks_make(&sorted, profile, table->samples.items,
					 table->samples.count);
	if (!err)
		find_heavy_depths(&sorted, least, depths);
	array_for_each(stack, &sorted.stacks)
		if (!err && stack->depth)
			leaves[stack->frames[0]] += stack->value;
	for (size_t i = 0; !err && i < sorted.stacks.count; i++) {
		const struct sorted_stack *stack = &sorted.stacks.items[i];

		err = array_reserve(&frames, stack->depth);
		if (!err && stack->depth)
			folded[stack->id] =
				fold(profile, stack, depths[i],
				     leaves[stack->frames[0]] >= least_leaf, frames.items);
	}
	for (size_t i = 0; !err && i < table->samples.count; i++)
		table->samples.items[i].stack = folded[table->samples.items[i].stack];
	free(leaves);
	free(depths);
	free(folded);
	array_free(&frames);
	array_free(&sorted.stacks);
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
	return fold_stacks(summary, total / level->stacks,
			   level->leaves ? total / level->leaves : 0);
}
