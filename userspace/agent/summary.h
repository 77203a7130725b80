/* What a run tells the user at its end. */
#pragma once

#include "profile/mode.h"
#include "resolve/quality.h"

/* `duration` is in nanoseconds. */
void summary_log(const struct quality *quality, const struct mode_spec *mode, uint64_t duration,
		 bool on_some_cpus);
