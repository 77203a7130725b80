/*
 * The mappings and unwind rows that the kernel has: those of code that was really sampled, within
 * a budget. Whatever is missing costs a snapshot, so no failure here is an error.
 */
#pragma once

#include "binary/index/index.h"
#include "kernel/sampler.h"
#include "proc/process.h"

struct unwind_maps;

struct unwind_map_counts {
	uint64_t processes, chunks; /* now */
	uint64_t evictions; /* since the start */
};

struct unwind_maps *unwind_maps_new(const struct unwind_map_handles *handles);
void unwind_maps_free(struct unwind_maps *maps);

/* Gives a process that was sampled its generation. */
void unwind_maps_add_process(struct unwind_maps *maps, const struct process *process);

/* Adds a range of its code, and the rows around `address` in it. With no index, it has no rows. */
void unwind_maps_add_code(struct unwind_maps *maps, const struct process *process,
			  const struct code_range *range, const struct index *index,
			  uint64_t address);

/* Voids a process's ranges, cached rules and stack keys. Returns the generation that had them. */
uint32_t unwind_maps_renew_process(struct unwind_maps *maps, pid_t pid);

void unwind_maps_remove_process(struct unwind_maps *maps, pid_t pid);

/* Writes the processes that have changed to the kernel, and now and then removes unused rows. */
void unwind_maps_flush(struct unwind_maps *maps);

void unwind_maps_counts(const struct unwind_maps *maps, struct unwind_map_counts *counts);
