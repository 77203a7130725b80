/* Finds the files of a build id for a command that reads profiles, and indexes them. It blocks. */
#pragma once

#include "base/array.h"
#include "resolve/module/debuginfod.h"

/* Set the first two in a zeroed one. */
struct debug_finder {
	bool lines;
	bool debuginfod; /* also look at the system's files, debuginfod's cache and its servers */
	ARRAY(char *) files; /* those in the folders: a build id, a NUL and a path */
	struct debuginfod_servers servers;
};

/* Takes note of the ELF files at any depth in a folder. Returns 0 or a logged error. */
int debug_finder_add_folder(struct debug_finder *finder, const char *folder);

/* `path` is where the file was when it ran. NULL if nothing is found. It warns of failures. */
struct index *debug_finder_index(struct debug_finder *finder, const char *build_id,
				 const char *path);

void debug_finder_free(struct debug_finder *finder);
