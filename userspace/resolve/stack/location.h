/* An address in a process, and the way from there to an address in an ELF file. */
#pragma once

#include "bpf/records.h"
#include "resolve/stack/binding.h"

struct location {
	struct binding *binding; /* NULL in the kernel, and where no mapping is known */
	uint64_t frame; /* an address; in user space, perhaps with FRAME_EXACT and FRAME_RUN */
};

static inline const struct backing *location_backing(const struct location *location)
{
	return binding_backing(location->binding);
}

/* The address as it was sampled. */
uint64_t location_address(const struct location *location);

/* An address within the instruction, which for a return address is the call before it. */
uint64_t location_instruction(const struct location *location);

/* Where the instruction is in the file. In copied text, this is its address there. */
uint64_t location_file_offset(const struct location *location);

/* The file's index, or NULL, and the instruction's address in it. */
const struct index *location_index(const struct location *location, uint64_t *address);

/* Of kind UNWIND_NONE where there is no row. */
const struct unwind_rule *location_rule(const struct location *location);

/* Its mapping as BPF keeps it. False if other code has taken its place in that space. */
bool location_code_range(const struct location *location, const struct address_space *space,
			 struct code_range *range);
