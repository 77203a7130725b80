#include "profile/matcher.h"

enum verdict {
	VERDICT_UNKNOWN,
	VERDICT_MATCH,
	VERDICT_NO_MATCH,
};

static bool name_matches(struct matcher *matcher, uint32_t name)
{
	int match;

	if (name < matcher->verdicts.count && matcher->verdicts.items[name] != VERDICT_UNKNOWN)
		return matcher->verdicts.items[name] == VERDICT_MATCH;
	match = filter_matches_frame(matcher->filter, profile_string(matcher->profile, name));
	if (match < 0) {
		matcher->error = match;
		return false;
	}
	while (matcher->verdicts.count <= name)
		if (array_push(&matcher->verdicts, VERDICT_UNKNOWN))
			return match; /* only slower */
	matcher->verdicts.items[name] = match ? VERDICT_MATCH : VERDICT_NO_MATCH;
	return match;
}

bool matcher_keeps(struct matcher *matcher, const struct labels *labels, const uint32_t *frames,
		   size_t depth)
{
	const struct profile *profile = matcher->profile;
	uint32_t comm = labels->of[LABEL_COMM];

	if (!filter_keeps_labels(matcher->filter, profile, labels))
		return false;
	if (!filter_greps(matcher->filter))
		return true;
	for (size_t i = 0; i < depth; i++)
		if (name_matches(matcher, profile_frame(profile, frames[i])->name))
			return true;
	/* Text has no pids, and does not say whether its root frame is a comm or a function. */
	return !labels->of[LABEL_PID] && comm && name_matches(matcher, comm);
}

void matcher_free(struct matcher *matcher)
{
	array_free(&matcher->verdicts);
}
