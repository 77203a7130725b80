/* Reads ELF files in the sandbox. These functions wait for it, so call them in a worker. */
#pragma once

#include "base/clock.h"
#include "binary/elf_links.h"
#include "binary/index_build.h"

/* The CPU time that one try at an index may take. */
#define INDEXER_CPU_TIME (20 * SECOND)
#define INDEXER_LINES_CPU_TIME (60 * SECOND)

/* Returns 0, -ENOEXEC, or what sandbox_run() may. */
int indexer_read_links(int fd, struct elf_links *links);

/*
 * Returns a memfd that holds the index, or a negative errno as above. If the lines or the debug
 * file are to blame for a failure, it goes without them, and notes a flaw in the index.
 */
int indexer_build(const struct index_inputs *inputs);
