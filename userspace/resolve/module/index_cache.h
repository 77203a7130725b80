/* Indexes in the cache folder, which may be NULL. It may block, so use it in a worker. */
#pragma once

#include "base/macros.h"
#include "binary/elf/elf_links.h"
#include "resolve/module/file_identity.h"

#define INDEX_CACHE_MAX_BYTES (512 * MIB)
#define INDEX_CACHE_MAX_FILES 2048

struct index_key {
	struct file_identity identity;
	uint64_t lines;
};

/* What is needed to tell whether other debug files have turned up since an index was built. */
struct index_origin {
	struct elf_links links;
	uint64_t debug_stamp;
	uint32_t owner, writers; /* as in struct debug_search */
};

/* Returns a descriptor for index_open(), or a negative errno if there is no sound file. */
int index_cache_open(const char *dir, const struct index_key *key, struct index_origin *origin);

/*
 * Appends a trailer to `index_fd`, stores it, and evicts the files that were used longest ago.
 * Returns a descriptor of the stored file, or a negative errno.
 */
int index_cache_store(const char *dir, const struct index_key *key,
		      const struct index_origin *origin, int index_fd);
