/* One perf event on each CPU: the timer that runs the BPF program, and the side-band records. */
#pragma once

#include "kernel/cpu_list.h"
#include "kernel/sideband.h"

struct cpu_events;

/*
 * Only `cpus` get a timer, or all if that is empty; with a period of 0, none does. The others still
 * give their records, since what a process maps on one CPU it may run on another. Logs its failure.
 */
int cpu_events_open(uint64_t period, const struct cpu_list *cpus, int program_fd,
		    struct cpu_events **events);
void cpu_events_close(struct cpu_events *events);

/* When this returns, the program has run for the last time. */
void cpu_events_stop(struct cpu_events *events);

/* Readable when there are new records. */
int cpu_events_fd(const struct cpu_events *events);

/* Moves all records to `sideband`, and sorts it. Returns the share of the fullest buffer. */
double cpu_events_gather(struct cpu_events *events, struct sideband *sideband);

/* Opens an event on each CPU that has come online, or back. It interrupts none of the others. */
void cpu_events_follow_hotplug(struct cpu_events *events, struct sideband *sideband);
