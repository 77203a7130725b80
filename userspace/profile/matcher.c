#include "profile/matcher.h"

#include "profile/census.h"

#define VERDICT_KNOWN (1 << FILTER_PATTERNS)

/* A bit for each pattern. */
static int match_name(struct matcher *matcher, uint32_t name)
{
	int matches;

	if (name < matcher->verdicts.count && matcher->verdicts.items[name])
		return matcher->verdicts.items[name] - VERDICT_KNOWN;
	matches = filter_match_frame(matcher->filter, profile_string(matcher->profile, name));
	if (matches < 0) {
		matcher->error = matches;
		return 1 << FILTER_EXCLUDE;
	}
	while (matcher->verdicts.count <= name)
		if (array_push(&matcher->verdicts, 0))
			return matches; /* only slower */
	matcher->verdicts.items[name] = matches + VERDICT_KNOWN;
	return matches;
}

bool matcher_keeps_stack(struct matcher *matcher, const struct labels *labels,
			 const uint32_t *frames, size_t depth)
{
	int all = (int)matcher->filter->has_patterns, matches = 0;

	for (size_t i = 0; all && i < depth; i++) {
		const struct frame *frame = profile_frame(matcher->profile, frames[i]);

		/* An idle loop that one excludes may well be what wakes a thread that matters. */
		if (frame_is_woken_by(matcher->profile, frame))
			matches &= ~(1 << FILTER_EXCLUDE);
		matches |= match_name(matcher, frame->name);
	}
	/* Text has no pids, and does not say whether its root frame is a comm or a function. */
	if (matches != all && !labels->of[LABEL_PID] && labels->of[LABEL_COMM])
		matches |= match_name(matcher, labels->of[LABEL_COMM]);
	if (matches != (all & 1 << FILTER_GREP))
		return false;
	matcher->waits.profile = matcher->profile;
	return !matcher->filter->stalls ||
	       wait_kind_of(&matcher->waits, frames, depth, labels->of[LABEL_WAIT]) != WAIT_IDLE;
}

bool matcher_keeps_labels(struct matcher *matcher, const struct labels *labels, uint64_t value)
{
	const struct filter *filter = matcher->filter;
	bool keeps = true;

	for (enum label label = 0; keeps && label < LABEL_COUNT; label++)
		keeps = !filter_has_label(filter, label) ||
			filter_keeps_label(filter, matcher->profile, labels, label);
	if (filter->census)
		census_add(filter->census, filter, matcher->profile, labels, value);
	return keeps;
}

void matcher_take(struct matcher *matcher, struct labels *labels)
{
	const struct filter *filter = matcher->filter;

	if (filter->census)
		census_add_kept(filter->census, filter, matcher->profile, labels);
	for (unsigned int left = filter->merges; left; left &= left - 1)
		labels_merge(labels, __builtin_ctz(left));
}

bool matcher_keeps(struct matcher *matcher, struct labels *labels, const uint32_t *frames,
		   size_t depth, uint64_t value)
{
	if (!matcher->filter)
		return true;
	if (!matcher_keeps_labels(matcher, labels, value) ||
	    !matcher_keeps_stack(matcher, labels, frames, depth))
		return false;
	matcher_take(matcher, labels);
	return true;
}

void matcher_free(struct matcher *matcher)
{
	array_free(&matcher->verdicts);
	wait_judge_free(&matcher->waits);
}
