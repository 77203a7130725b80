/*
 * Looks for separate debug files: by build id and by .gnu_debuglink, in the process's root and in
 * ours, and in debuginfod's client cache. It may block, so use it in a worker.
 *
 * A file counts only if it comes from the binary's owner, from root, or from whoever runs cprof,
 * and if the binary's owner could read it. So nobody can plant names in another's binary, or have
 * a binary of theirs named from a file that is closed to them.
 */
#pragma once

#include <sys/stat.h>

#include "binary/elf/elf_links.h"
#include "binary/elf/index_build.h"
#include "resolve/module/module.h"

struct debug_search {
	const struct elf_links *links;
	const struct module_source *source; /* of the binary */
	uid_t owner; /* the binary's */
	gid_t writers; /* a group that may write to the binary, or else root's */
	bool trusts_caches; /* the user has asked for what debuginfod's cache has, for any binary */
};

#define DEBUG_FILES_MAX 12

/* Opens those of the host that may be of a build id, unchecked. Returns how many. */
size_t debug_files_by_id(const char *build_id, int fds[DEBUG_FILES_MAX]);

/* Sums up the files that might match, without parsing them. 0 if there is none. */
uint32_t debug_files_stamp(const struct debug_search *search);

/*
 * Gives those that match as inputs->debug_fd and alt_fd, or adds a flaw, and sums up those that it
 * saw as above. Returns 0, or a negative errno if something that may pass was in the way.
 */
int debug_files_open(const struct debug_search *search, struct index_inputs *inputs,
		     uint64_t *stamp);
