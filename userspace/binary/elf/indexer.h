/* Reads ELF files in the sandbox. These functions wait for it, so call them in a worker. */
#pragma once

#include "base/clock.h"
#include "binary/elf/elf_links.h"
#include "binary/elf/index_build.h"

/* The CPU time that one try at an index may take. */
#define INDEXER_CPU_TIME (20 * SECOND)
#define INDEXER_LINES_CPU_TIME (60 * SECOND)

/*
 * Whether a failure is the file's: -E2BIG if it is too much for the sandbox's limits, or any sign
 * of damage. The others may pass: -EINTR (the sandbox was killed), -ENOTSUP (it could not start),
 * and -EMFILE, -ENOMEM and -EFBIG for cprof's own limits.
 */
bool indexer_blames_file(int err);

/* Returns 0 or a negative errno. */
int indexer_read_links(int fd, struct elf_links *links);

/*
 * Returns a memfd that holds the index, or a negative errno. If the lines or the debug
 * file are to blame for a failure, it goes without them, and notes a flaw in the index.
 */
int indexer_build(const struct index_inputs *inputs);
