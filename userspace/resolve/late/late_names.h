/* Names the frames of stored samples from debug files that have turned up since. */
#pragma once

#include "profile/renaming.h"

struct late_config {
	const char *const *folders;
	size_t folder_count;
	bool debuginfod, lines;
};

/* It starts workers, so call it early. Returns NULL after a logged error. */
struct renamer *late_names_open(const struct late_config *config);

/* Tells for which files nothing was found. Takes NULL. */
void late_names_close(struct renamer *renamer);
