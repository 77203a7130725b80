/* Copies what an index is made from out of an ELF file, so that the file can be closed. */
#pragma once

#include <stdint.h>

#include "resolve/module/file_identity.h"

/* The most memory that the copies for one index may take. */
#define ELF_COPY_MAX_BYTES (192 * MIB)

enum elf_copy_extent {
	ELF_COPY_FOR_NAMES,
	ELF_COPY_FOR_LINES,
	ELF_COPY_WHOLE,
};

struct elf_copy_budget {
	uint64_t bytes;
	uint64_t deadline; /* of clock_monotonic(), or NEVER */
};

/*
 * Closes *fd, puts a copy in memory in its place, and takes the copy's size off the budget.
 * Fails as file_copy() does, with -ESTALE unless the file is still as `identity` has it. With
 * -E2BIG there is no room, and *fd stays as it was; with any other error it is -1.
 */
int elf_copy(int *fd, const struct file_identity *identity, enum elf_copy_extent extent,
	     struct elf_copy_budget *budget);
