/* Code that the kernel makes as it runs, BPF programs above all: which stood where, and when. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

struct kernel_program {
	uint64_t start, size;
	uint64_t loaded, unloaded; /* 0 if before cprof's start; NEVER if it is still there */
	char *name; /* NULL until it is known */
};

/* A zeroed one is empty. What does not fit in it stays without a name. */
struct kernel_programs {
	ARRAY(struct kernel_program) by_start;
	uint64_t largest_size;
};

void kernel_programs_free(struct kernel_programs *programs);

/* Takes what perf told, in order of time. */
void kernel_programs_note(struct kernel_programs *programs, uint64_t time, uint64_t start,
			  uint32_t size, const char *name, bool removed);

/* Takes a program that a listing found. Its name may be "". What perf told counts for more. */
void kernel_programs_add_listed(struct kernel_programs *programs, uint64_t start, uint32_t size,
				const char *name);

/* Valid until the next change. */
const struct kernel_program *kernel_programs_find(const struct kernel_programs *programs,
						  uint64_t address, uint64_t time);

void kernel_programs_forget_before(struct kernel_programs *programs, uint64_t time);
