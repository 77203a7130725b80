/* Carries samples and side-band records from the kernel to the resolver, in order of time. */
#pragma once

#include "agent/agent.h"
#include "agent/pacing.h"
#include "kernel/cpu_events.h"
#include "kernel/sampler.h"
#include "kernel/unwind_maps.h"
#include "resolve/resolver.h"

struct collector {
	struct worker_pool *pool;
	struct sampler *sampler;
	struct cpu_events *events;
	struct sideband sideband;
	struct unwind_maps *unwind_maps;
	struct process_table *processes;
	struct resolver *resolver;
	struct pacing pacing;

	const struct cpu_list *cpus;
	mode_set modes;
	uint64_t period; /* of the timers, or 0 if no mode has any */
	bool follows_children, keeps_idle;
	uint64_t horizon; /* all that happened before this time has been taken in */
	bool warned_of_throttling;
	uint64_t throttles_judged;
	uint64_t counted_stacks; /* since the last drain */
	uint64_t forks_at_sweep, gaps_at_sweep;
	uint64_t resend_at; /* no spoiled stack is asked for again before this time */

	uint64_t snapshots;
	uint64_t skipped_ticks; /* of any task, that no sample stands for */
};

/* The functions that return an int log their failure. */

/* Loads BPF, and samples nothing yet. `sampling` says what; the rest is taken from `config`. */
int collector_open(struct collector *collector, const struct agent_config *config,
		   struct sampler_config *sampling, struct worker_pool *pool,
		   const char *cache_dir);

/* Stop the pool first. It takes a collector that is zeroed or failed to open. */
void collector_close(struct collector *collector);

/* Starts the timers, the side-band and the first interval. */
int collector_start(struct collector *collector);

/* Keeps track of a process's mappings from now on. Returns 0 or -ENOMEM, and logs nothing. */
int collector_follow(struct collector *collector, pid_t pid);

/* Waits until BPF knows of its interpreter, if it has one, or until the deadline. */
void collector_await_interpreter(struct collector *collector, pid_t pid, uint64_t deadline);

/* Starts to time waits, in those modes. The target's members must be known by then. */
int collector_start_waits(struct collector *collector);

/* Takes in what has come, and drains the counts early if their map is filling up. */
int collector_pump(struct collector *collector);

/* Call it when the worker pool has dispatched. */
void collector_advance(struct collector *collector);

/* Housekeeping, about once a second. */
void collector_tick(struct collector *collector);

/* Drains the counts and ends the interval. After the last, nothing is sampled. */
int collector_end_interval(struct collector *collector, bool is_last);
