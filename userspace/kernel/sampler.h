/* The BPF programs and their maps. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "bpf/runtime/records.h"
#include "kernel/preflight_facts.h"
#include "kernel/ring.h"

struct sampler;

struct sampler_config {
	struct bpf_settings settings; /* as far as the options give them */
	struct cpu_list cpus; /* empty for all */
	const char *unit; /* for TARGET_UNIT */
	size_t pid_count; /* of the members, unless their children are followed */
	bool follow_children;
	unsigned int likely_kinds; /* a bit for each runtime that is likely to be met */
	const char *cache_dir; /* may be NULL */
	mode_set modes;
	uint32_t frequency; /* of the timers, in a mode that has them */
	uint64_t buffer_size, max_stacks, unwind_memory; /* 0 for the default */
};

/* The maps that struct unwind_maps fills. */
struct unwind_map_handles {
	int processes, chunks, rules;
	uint32_t max_processes, max_chunks;
	volatile uint32_t *version;
};

struct drain_listener {
	void (*count)(void *context, uint64_t key, const struct count *count);
	/* The pid is 0 and the comm empty where they are not known. */
	void (*loss)(void *context, const struct loss_key *key, uint64_t value);
	void *context;
};

/*
 * Loads the programs. From then on, children of members are members. Logs its failure, after which
 * `sampler` may still need closing.
 */
int sampler_open(const struct sampler_config *config, struct sampler **sampler);
void sampler_close(struct sampler *sampler);

/* Loads the programs of each mode and drops them, with none attached. Logs nothing. */
void sampler_probe(struct host_facts *facts);

/* The program for the timers, or -1 if no mode has any. */
int sampler_timer_program(const struct sampler *sampler);

struct ring *sampler_ring(struct sampler *sampler);
int sampler_ring_fd(const struct sampler *sampler);
void sampler_unwind_maps(const struct sampler *sampler, struct unwind_map_handles *handles);
const volatile struct bpf_shared *sampler_shared(const struct sampler *sampler);

/* Has all stacks with kernel frames sent anew, as the same addresses may now be other code. */
void sampler_renew_kernel_stacks(struct sampler *sampler);

/* Gives BPF a table, or with NULL takes it away. What it lacks is counted with the samples. */
void sampler_set_runtime(struct sampler *sampler, uint64_t key, const struct runtime_table *table);

uint32_t sampler_max_stacks(const struct sampler *sampler);

/* Returns 0, 1 if it was a member, or a negative errno. */
int sampler_add_member(struct sampler *sampler, pid_t pid);
bool sampler_is_member(const struct sampler *sampler, pid_t pid);
void sampler_drop_gone_members(struct sampler *sampler);

/* Attaches to the scheduler, and detaches. Starting logs its failure. */
int sampler_start_waits(struct sampler *sampler);
void sampler_stop_waits(struct sampler *sampler);

struct spoiled_keys {
	size_t count;
	uint64_t keys[MAX_SPOILED_KEYS];
};

/*
 * Counts the waits in progress up to now. Appends a stack record, with a new key, for each whose
 * stack was never sent or is among the spoiled.
 */
int sampler_sweep_waits(struct sampler *sampler, const struct spoiled_keys *spoiled,
			struct buffer *records);

/*
 * A drain: flip, then read the ring to its end, which then has every stack that the counts refer
 * to, then collect.
 */
int sampler_flip(struct sampler *sampler);
int sampler_collect(struct sampler *sampler, const struct drain_listener *listener);
