/* What a run tells the user at its end. */
#pragma once

#include "base/intern.h"
#include "profile/mode.h"
#include "resolve/quality.h"

/* `duration` is in nanoseconds. */
void summary_log(const struct quality *quality, const struct mode_spec *mode, uint64_t duration,
		 bool on_some_cpus, bool downloads);

/* Of ticks with no sample, if enough to matter; and of tasks that a full map kept out. */
void summary_warn_of_ticks(const volatile struct bpf_shared *shared);
void summary_warn_of_missed(const volatile struct bpf_shared *shared);

/* Tells, once for each program, that its runtime's frames are missing. `told` starts zeroed. */
void summary_log_news(const struct quality *quality, const struct mode_spec *mode,
		      struct intern *told);
