/* When the samples of a sum of intervals were taken, for a view in which time can be selected. */
#pragma once

#include "base/intern.h"
#include "profile/time_slices.h"
#include "profile/wait_kind.h"

/* Whose load a sample is. */
struct load_source {
	const char *process; /* may be empty */
	enum wait_kind kind; /* WAIT_OTHER on the CPU */
};

struct timed_samples {
	struct time_slices stacks; /* by the place of a sample in the sum */
	struct time_slices loads; /* by a key of `sources`. They take less room, so stay finer. */
	struct intern sources; /* each a byte that tells whether it is idle, then a process */

	size_t most_pairs;
	struct wait_judge judge;
	ARRAY(uint32_t) source_keys; /* by the place of a sample */
};

/* What a run that is recording can spare, and what a query can. A pair takes about five bytes. */
#define TIMED_PAIRS_LIVE (1 << 20)
#define TIMED_PAIRS_QUERY (8 << 20)

/* From now on a zeroed `timed` notes what is added to `sum`, which must have no samples yet. */
void timed_samples_watch(struct timed_samples *timed, struct profile *sum, size_t most_pairs);

/* What was added since the last call belongs to this interval. Returns 0 or -ENOMEM. */
int timed_samples_end_interval(struct timed_samples *timed, const struct profile_info *info);

/* The judge's profile is that of the sample. */
struct load_source load_source_of(struct wait_judge *judge, const struct sample *sample);

void timed_samples_free(struct timed_samples *timed);
