/* Tells of ticks at which the timers took no sample, if there were enough to matter. */
#pragma once

#include "bpf/records.h"

void missed_ticks_warn(const volatile struct bpf_shared *shared);
