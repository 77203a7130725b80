/* Whether this kernel, and these privileges, let cprof work; and if not, the cure. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "kernel/finding.h"
#include "kernel/preflight_facts.h"

/*
 * The cheap checks before loading BPF: capabilities, BTF, a /proc of cprof's own PID namespace,
 * and the rate against the kernel's limit (0 for no rate). Logs the first obstacle as an error.
 * With none, it warns of capabilities that are missing for reading other processes' files.
 */
int preflight_check(uint32_t frequency);

/* Log one error that names the cause and the cure of a failure, and return `err`. */
int preflight_explain_load(int err);
int preflight_explain_perf_event(int err);

/* Whether nothing is known that keeps any BPF program from loading. */
bool preflight_may_load(const struct host_facts *facts);

/* The checks in turn, the most basic first. False past the last. */
bool preflight_judge(size_t index, const struct host_facts *facts, struct finding *finding);
