/* Takes stacks of addresses and their counts, and gives a profile of names for each interval. */
#pragma once

#include "base/worker/worker.h"
#include "bpf/records.h"
#include "proc/process_table.h"
#include "profile/profile.h"
#include "resolve/quality.h"

struct index;
struct resolver;

struct resolver_config {
	mode_set modes;
	const char *unit; /* the target, if that is one: BPF goes by its name alone */
	const char *cache_dir; /* ready for use, or NULL */
	bool lines, debuginfod, frame_pointers_only, user_only, merges_idle_threads;
	unsigned int runtimes; /* a bit for each enum runtime_kind whose frames are wanted */
	struct process_table *processes;
};

/* Returns NULL if memory ran out. */
struct resolver *resolver_new(struct worker_pool *pool, const struct resolver_config *config);

/* Stop the pool and free the process table first. */
void resolver_free(struct resolver *resolver);

/* ---- What comes from the kernel, in order of time ---- */

/* Keeps a page of a snapshot until the stack that it belongs to comes. */
void resolver_add_page(struct resolver *resolver, const struct page_record *page);

/* Keeps a function of an interpreter, or its frames for the stack that comes next. */
void resolver_add_runtime_record(struct resolver *resolver, const void *record, size_t size);

/* Looks for an interpreter in a process that is sure to be sampled, ahead of its first sample. */
void resolver_expect(struct resolver *resolver, struct process *process);
bool resolver_is_examining(const struct resolver *resolver, const struct process *process);

/* Returns the process, if the stack has user frames and could be kept. */
const struct process *resolver_add_stack(struct resolver *resolver,
					 const struct stack_record *record);

/* Adds to a stack that was sent before, and so was its waker, unless that is 0. */
void resolver_add_count(struct resolver *resolver, uint64_t key, uint64_t waker,
			const struct count *count);
void resolver_add_loss(struct resolver *resolver, const struct loss_key *key, uint64_t value);

/* A kernel module or a BPF program came or went. */
void resolver_note_kernel_code(struct resolver *resolver, uint64_t time, uint64_t start,
			       uint32_t size, const char *name, bool removed);

/* The process has ended, or its leader has. */
void resolver_note_exit(struct resolver *resolver, const struct process *process);

/* Call it when all that had come has been added. */
void resolver_end_round(struct resolver *resolver);

/* Call it after each drain: it tells which stacks no count can refer to any more. */
void resolver_end_drain(struct resolver *resolver);

/* Call it when the worker pool has dispatched. */
void resolver_advance(struct resolver *resolver);

/* ---- What the kernel should be told ---- */

/* Code that a walk in user space went through. Given its rows, BPF can do so next time. */
struct needed_code {
	const struct process *process;
	struct code_range range;
	const struct index *index; /* NULL for code with no rows */
	uint64_t address; /* in the index */
};

/* Call it until it returns false. What it gives is valid until the next call. */
bool resolver_take_needed_code(struct resolver *resolver, struct needed_code *code);

/* The next table of an interpreter to give BPF, or if that is NULL, the key to take away. */
bool resolver_take_runtime_table(struct resolver *resolver, uint64_t *key,
				 const struct runtime_table **table);

/*
 * Lists the keys of waits whose stacks were spoiled by something that may have passed. BPF should
 * send those anew. Returns how many, at most `room`.
 */
size_t resolver_list_spoiled(struct resolver *resolver, uint64_t *keys, size_t room);

/* ---- Intervals ---- */

/* Ends the interval in progress, if there is one, and begins the next. Returns 0 or -ENOMEM. */
int resolver_next_interval(struct resolver *resolver, uint64_t time);

/* How long intervals that have ended wait for their files and names. */
enum resolver_pace {
	RESOLVER_STEADY,
	RESOLVER_PATIENT, /* at the end of a run */
	RESOLVER_HURRIED, /* not at all */
};

void resolver_set_pace(struct resolver *resolver, enum resolver_pace pace);

/* When resolver_take_profile() stops waiting; NEVER if no interval waits. */
uint64_t resolver_deadline(const struct resolver *resolver);

/* The next profile that is ready, else NULL: each interval gives one in each mode. Returns 0 or an
 * errno. */
int resolver_take_profile(struct resolver *resolver, struct profile **profile);

/* ---- Figures ---- */

/* Of the profiles that were taken. */
const struct quality *resolver_quality(const struct resolver *resolver, enum profile_mode mode);

struct resolver_counts {
	uint64_t lost; /* samples, in the open interval too */
	uint64_t files_indexed, files_from_cache; /* since the start */
	uint64_t files, index_bytes; /* now */
};

struct resolver_counts resolver_counts(const struct resolver *resolver);
