/*
 * Downloads from the servers in DEBUGINFOD_URLS into debuginfod's cache. libdebuginfod does that,
 * and is loaded only by a child process that has no capabilities.
 */
#pragma once

#include <stdbool.h>

#include "binary/elf/elf_links.h"

/* How the servers have done so far. Start with a zeroed one. */
struct debuginfod_servers {
	unsigned int timeouts;
	int last_told;
};

struct debuginfod_request {
	char build_id[ELF_BUILD_ID_SIZE];
	char name[NAME_MAX + 1]; /* of the file, for messages */
	bool is_for_program; /* the file itself, and not its debug file */
	struct debuginfod_servers servers;
};

struct debuginfod_request debuginfod_request_of(const struct debuginfod_servers *servers,
						const char *build_id, const char *path);

/*
 * Blocks, and shows its progress on `log_fd`. Returns a descriptor of a file that has the build id,
 * or a negative errno for debuginfod_note().
 */
int debuginfod_download(const struct debuginfod_request *request, int log_fd,
			struct elf_links *links);

/* Takes note of a failure, and warns of it, unless it is only that the servers lack the file. */
void debuginfod_note(struct debuginfod_servers *servers, int err, const char *path);

/* The public server of this host's distribution. */
const char *debuginfod_usual_server(void);
