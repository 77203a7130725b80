/* Whether this kernel, and these privileges, let cprof work; and if not, the cure. */
#pragma once

#include <stdint.h>

/*
 * The cheap checks before loading BPF: capabilities, BTF, a /proc of cprof's own PID namespace,
 * and the rate against the kernel's limit (0 for no rate). Logs the first obstacle as an error.
 */
int preflight_check(uint32_t frequency);

/* Log one error that names the cause and the cure of a failure, and return `err`. */
int preflight_explain_load(int err);
int preflight_explain_perf_event(int err);
