#include "cli/gaps.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/table.h"
#include "base/text.h"
#include "resolve/causes.h"
#include "store/store_query.h"

/* The runtime's faults, then the causes of frames with no name. */
#define GAP_COUNT (RUNTIME_FAULT_COUNT + UNNAMED_COUNT)

static const struct cause *cause_of(size_t gap)
{
	return gap < RUNTIME_FAULT_COUNT ? cause_of_runtime_fault(gap) :
					   cause_of_unnamed(gap - RUNTIME_FAULT_COUNT);
}

/* A bit for the gap that a frame's note is the label of, or 0. */
static uint64_t gap_of(const struct profile *profile, const struct frame *frame)
{
	for (size_t gap = 0; frame->note && frame->kind != FRAME_MARKER && gap < GAP_COUNT; gap++)
		if (cause_of(gap)->label &&
		    !strcmp(cause_of(gap)->label, profile_string(profile, frame->note)))
			return 1ULL << gap;
	return 0;
}

/* The bits of the gaps by stack. NULL if there are none, or if memory ran out. */
static uint64_t *find_gaps(const struct profile *profile)
{
	uint64_t *by_frame = calloc(profile_frame_count(profile) + 1, sizeof(*by_frame)), any = 0;
	uint64_t *by_stack;

	for (uint32_t id = 0; by_frame && id < profile_frame_count(profile); id++)
		any |= by_frame[id] = gap_of(profile, profile_frame(profile, id));
	by_stack = any ? calloc(profile_stack_count(profile), sizeof(*by_stack)) : NULL;
	for (uint32_t id = 0; by_stack && id < profile_stack_count(profile); id++) {
		size_t depth;
		const uint32_t *frames = profile_stack(profile, id, &depth);

		while (depth)
			by_stack[id] |= by_frame[frames[--depth]];
	}
	free(by_frame);
	return by_stack;
}

static int compare_labels(const struct profile *profile, enum label label, uint32_t a, uint32_t b)
{
	if (label_specs[label].is_number)
		return COMPARE(a, b);
	return strcmp(profile_string(profile, a), profile_string(profile, b));
}

/*
 * The label's value that has most of a gap, within one process unless that is NULL. It goes by
 * sums, so that it does not matter how the samples are ordered or split.
 */
static uint32_t find_largest(const struct profile *profile, const uint64_t *by_stack, size_t gap,
			     enum label label, const uint32_t *process)
{
	size_t count;
	const struct sample *samples = profile_samples(profile, &count);
	struct table sums = { 0 };
	uintptr_t most = 0;
	uint32_t largest = 0;

	for (const struct sample *sample = samples; sample < samples + count; sample++) {
		const struct labels *labels = profile_labels(profile, sample->labels);
		uint32_t value = labels_get(labels, label);
		uintptr_t sum;

		if (!sample->value || !(by_stack[sample->stack] >> gap & 1) ||
		    (process && labels_get(labels, LABEL_PROCESS) != *process))
			continue;
		sum = (uintptr_t)table_get(&sums, value) + sample->value;
		if (sum > most ||
		    (sum == most && compare_labels(profile, label, value, largest) < 0)) {
			most = sum;
			largest = value;
		}
		if (table_put(&sums, value, (void *)sum))
			break;
	}
	table_free(&sums);
	return largest;
}

/* An older pid would be of no use for `cprof doctor`. Gives LABEL_MERGED if there is none. */
static uint32_t find_recent_pid(const struct profile *profile, struct store_query history,
				size_t gap, const char *process)
{
	const struct profile_info *info = profile_info(profile);
	uint64_t end = info->start + info->duration, *by_stack = NULL;
	struct filter filter = *history.filter;
	struct store_result recent;
	uint32_t pid = 0, name;

	filter.merges &= ~(1U << LABEL_PID);
	filter.census = NULL;
	history.filter = &filter;
	history.since = end - MIN(info->duration, HOUR);
	history.until = end;
	if (!store_query_run(&history, &recent))
		by_stack = find_gaps(recent.profile);
	if (by_stack) {
		name = profile_add_text(recent.profile, process);
		pid = find_largest(recent.profile, by_stack, gap, LABEL_PID, &name);
	}
	free(by_stack);
	store_result_free(&recent);
	return pid ?: LABEL_MERGED;
}

static void warn(const struct profile *profile, const struct store_query *history,
		 const uint64_t *by_stack, size_t gap, uint64_t value)
{
	uint32_t process = find_largest(profile, by_stack, gap, LABEL_PROCESS, NULL);
	uint32_t pid = find_largest(profile, by_stack, gap, LABEL_PID, &process);
	bool is_runtime = gap < RUNTIME_FAULT_COUNT;
	char which[32] = "";

	if (pid == LABEL_MERGED && history)
		pid = find_recent_pid(profile, *history, gap, profile_string(profile, process));
	if (pid != LABEL_MERGED)
		(void)text_format(which, sizeof(which), " (pid %u)", pid);
	log_warning("%.0f%% of stacks %s %s, as in %.64s%s: %s%s",
		    100.0 * (double)value / (double)profile_total(profile),
		    is_runtime ? "lack an interpreter's frames" : "have frames with no name",
		    cause_of(gap)->phrase, profile_string(profile, process), which,
		    cause_of(gap)->cure, is_runtime ? "" : "; `cprof doctor --pid PID` tells how");
}

void gaps_warn(const struct profile *profile, const struct store_query *history)
{
	uint64_t *by_stack = find_gaps(profile), values[GAP_COUNT] = { 0 };
	size_t count;
	const struct sample *samples = profile_samples(profile, &count);

	if (!by_stack)
		return;
	for (size_t i = 0; i < count; i++)
		for (uint64_t bits = by_stack[samples[i].stack]; bits; bits &= bits - 1)
			values[__builtin_ctzll(bits)] += samples[i].value;
	for (size_t gap = 0; gap < GAP_COUNT; gap++)
		if (values[gap] && values[gap] >= profile_total(profile) / 100)
			warn(profile, history, by_stack, gap, values[gap]);
	free(by_stack);
}
