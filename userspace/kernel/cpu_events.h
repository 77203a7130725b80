/* One perf event on each CPU: the timer that runs the BPF program, and the side-band records. */
#pragma once

#include "kernel/sideband.h"

struct cpu_events;

/* With a period of 0 there is no timer and no program. Logs its failure. */
int cpu_events_open(uint64_t period, int program_fd, struct cpu_events **events);
void cpu_events_close(struct cpu_events *events);

/* When this returns, the program has run for the last time. */
void cpu_events_stop(struct cpu_events *events);

/* Readable when there are new records. */
int cpu_events_fd(const struct cpu_events *events);

/* Moves all records to `sideband`, and sorts it. Returns the share of the fullest buffer. */
double cpu_events_gather(struct cpu_events *events, struct sideband *sideband);

/* Opens an event on each CPU that has come online, or back, since the last call. */
void cpu_events_follow_hotplug(struct cpu_events *events, struct sideband *sideband);

/* Nanoseconds for which the timers ran, in all, as of the last hotplug check or the stop. */
uint64_t cpu_events_time(const struct cpu_events *events);
