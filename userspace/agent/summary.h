/* What a run tells the user at its end. */
#pragma once

#include "profile/profile.h"
#include "resolve/quality.h"

/* `duration` is in nanoseconds. */
void summary_log(const struct tally *tally, enum profile_mode mode, uint64_t duration,
		 bool on_some_cpus);
