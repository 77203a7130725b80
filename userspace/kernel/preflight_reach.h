/* The checks of how far a run reaches: to fewer processes than the host has, or to isolated CPUs.
 */
#pragma once

#include "kernel/finding.h"
#include "kernel/preflight_facts.h"

void preflight_reach_processes(const struct host_facts *facts, struct finding *finding);
void preflight_reach_cpus(const struct host_facts *facts, struct finding *finding);

/*
 * Warns if a run on `cpus` (empty for all) disturbs isolated CPUs, or if it is for any process and
 * can't see them all. Logs an error if none of those CPUs is online.
 */
int preflight_reach_check(const struct cpu_list *cpus, bool for_any_process);
