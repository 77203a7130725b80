/* What decides whether cprof can work here. Gathering it needs no privilege, and never fails. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "kernel/cpu_list.h"
#include "profile/mode.h"

#define SYSCTL_UNKNOWN LONG_MIN
#define NOT_PROBED 1

enum lockdown {
	LOCKDOWN_UNKNOWN,
	LOCKDOWN_NONE,
	LOCKDOWN_INTEGRITY,
	LOCKDOWN_CONFIDENTIALITY,
};

struct host_facts {
	uint32_t frequency; /* the rate that is wanted, or 0 */

	char release[65];
	uint64_t capabilities; /* effective, a bit for each */
	bool is_root, in_user_namespace, in_pid_namespace;
	bool has_proc, proc_is_foreign, has_sysfs, has_btf, has_kallsyms;
	long paranoid, kptr_restrict, max_sample_rate;
	enum lockdown lockdown;
	struct cpu_list cpus; /* those that are online, and wanted */
	struct cpu_list isolated, tickless; /* by isolcpus, and by nohz_full */

	/* 0, a negative errno, or NOT_PROBED. */
	int bpf_error, perf_event_error, load_errors[PROFILE_MODE_COUNT];
	const char *missing_feature; /* or NULL */
};

/* Reads a few small files. */
void preflight_facts_read(struct host_facts *facts, uint32_t frequency);

/* The kernel lowers it by itself when interrupts take long. */
long preflight_facts_max_sample_rate(void);

/* The inode number of cprof's PID namespace, or 0 for the initial one. */
uint32_t preflight_facts_pid_namespace(void);

/* Loads tiny programs and makes tiny maps, so it is slower. Nothing is attached. */
void preflight_facts_probe_bpf(struct host_facts *facts);

/* Opens an event, and closes it without ever enabling it. */
void preflight_facts_probe_perf_event(struct host_facts *facts);
