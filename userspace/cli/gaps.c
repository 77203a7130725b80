#include "cli/gaps.h"

#include <string.h>

#include "base/array.h"
#include "base/log.h"
#include "resolve/causes.h"

/* The runtime's faults, then the causes of frames with no name. */
#define GAP_COUNT (RUNTIME_FAULT_COUNT + UNNAMED_COUNT)

struct gap {
	uint64_t value;
	const struct sample *largest;
};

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

static void add_sample(const struct profile *profile, const struct sample *sample,
		       const uint64_t *by_frame, struct gap *gaps)
{
	size_t depth;
	const uint32_t *frames = profile_stack(profile, sample->stack, &depth);
	uint64_t bits = 0;

	while (depth)
		bits |= by_frame[frames[--depth]];
	for (struct gap *gap = gaps; bits; gap++, bits >>= 1) {
		if (!(bits & 1))
			continue;
		gap->value += sample->value;
		if (!gap->largest || sample->value > gap->largest->value)
			gap->largest = sample;
	}
}

static void warn(const struct profile *profile, size_t kind, const struct gap *gap)
{
	const struct labels *labels = profile_labels(profile, gap->largest->labels);
	bool is_runtime = kind < RUNTIME_FAULT_COUNT;

	log_warning("%.0f%% of stacks %s %s, as in %.64s (pid %u): %s%s",
		    100.0 * (double)gap->value / (double)profile_total(profile),
		    is_runtime ? "lack an interpreter's frames" : "have frames with no name",
		    cause_of(kind)->phrase,
		    profile_string(profile, labels_get(labels, LABEL_PROCESS)),
		    labels->of[LABEL_PID], cause_of(kind)->cure,
		    is_runtime ? "" : "; `cprof doctor --pid PID` tells how");
}

void gaps_warn(const struct profile *profile)
{
	uint64_t *by_frame = calloc(profile_frame_count(profile) + 1, sizeof(*by_frame)), any = 0;
	struct gap gaps[GAP_COUNT] = { 0 };
	size_t count;
	const struct sample *samples = profile_samples(profile, &count);

	for (uint32_t id = 0; by_frame && id < profile_frame_count(profile); id++)
		any |= by_frame[id] = gap_of(profile, profile_frame(profile, id));
	for (size_t i = 0; any && i < count; i++)
		add_sample(profile, &samples[i], by_frame, gaps);
	for (size_t kind = 0; kind < GAP_COUNT; kind++)
		if (gaps[kind].value && gaps[kind].value >= profile_total(profile) / 100)
			warn(profile, kind, &gaps[kind]);
	free(by_frame);
}
