/* An address in a process, and the way from there to an address in an ELF file. */
#pragma once

#include "proc/process.h"
#include "resolve/module/module.h"

struct location {
	struct backing *backing; /* NULL in the kernel, and where no mapping is known */
	uint64_t frame; /* an address; in user space, perhaps with FRAME_EXACT */
};

/* The address as it was sampled. */
uint64_t location_address(const struct location *location);

/* An address within the instruction, which for a return address is the call before it. */
uint64_t location_instruction(const struct location *location);

/* Marks the backing as sampled, and starts to find its module through that process. */
void location_bind(const struct location *location, struct module_set *modules,
		   const struct process *process);

/* Whether nothing more is to be learnt by waiting. */
bool location_is_bound(const struct location *location);

/* Whether its file was missed for a reason that may pass, so that a later sample may get it. */
bool location_may_improve(const struct location *location);

/* Whether its file was written to since it was mapped. Only a new backing can have names then. */
bool location_is_rewritten(const struct location *location);

/* Where the instruction is in the file. In copied text, this is its address there. */
uint64_t location_file_offset(const struct location *location);

/* The file's index, or NULL, and the instruction's address in it. */
const struct index *location_index(const struct location *location, uint64_t *address);

/* Of kind UNWIND_NONE where there is no row. */
const struct unwind_rule *location_rule(const struct location *location);
