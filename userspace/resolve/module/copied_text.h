/*
 * Large servers put a copy of their text in the place of the file's, to have it on huge pages.
 * This finds the file, by the mappings that are left of it, and compares the bytes.
 */
#pragma once

#include "proc/proc_maps.h"
#include "resolve/module/module.h"

/*
 * Calls `done` exactly once, perhaps before this returns. With 0 it gives a mapping of the file,
 * and the copy's bias: an address in the process, less the same address in the file. -EILSEQ says
 * that `copy` is other code, and -ESRCH that the thread is gone. Other errors may pass.
 */
void copied_text_find(struct module_set *set, pid_t tid, const struct map_entry *copy,
		      void (*done)(void *context, int err, const struct map_entry *file,
				   uint64_t bias),
		      void *context);
