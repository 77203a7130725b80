#include "agent/missed_ticks.h"

#include <stdbool.h>

#include "base/log.h"

/* One hiccup of the machine in a short run is no news. */
#define FEWEST_TICKS 100

static bool matter(__u64 ticks, __u64 all)
{
	return ticks >= FEWEST_TICKS && ticks >= all / 10;
}

void missed_ticks_warn(const volatile struct bpf_shared *shared)
{
	__u64 all = shared->samples + shared->skipped_target_ticks;

	if (matter(shared->weighed_ticks, all))
		log_warning(
			"%llu of %llu ticks were missed because stacks took so long to walk, and are added to those stacks, so the profile shows the target as cprof slowed it: lower --frequency",
			shared->weighed_ticks, all);
	if (matter(shared->skipped_target_ticks, all))
		log_warning(
			"%llu of %llu ticks were missed while the target ran, so shares may be off: the timer was throttled or blocked, or the machine was paused; a lower --frequency may help",
			shared->skipped_target_ticks, all);
}
