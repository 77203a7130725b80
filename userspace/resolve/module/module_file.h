/* Finds the file behind a mapping, and no other. It may block, so use it in a worker. */
#pragma once

#include <string.h>

#include "resolve/module/file_identity.h"
#include "resolve/module/module.h"

struct module_file {
	int path_fd; /* O_PATH, which can be closed without a word to the file system */
	int fd; /* for reading */
	struct file_identity identity;
	bool is_elf;
	bool is_jit_memory; /* it has no name and is not ELF, as a memfd that code is written to */
};

static inline bool module_file_is_vdso(const struct module_source *source)
{
	return !strcmp(source->path, "[vdso]");
}

/*
 * Returns 0 or a negative errno: -EACCES if a capability might have helped, -EKEYREJECTED if it is
 * refused in spite of them, -ESTALE if it was written to since it was mapped, -ENOENT if it is
 * gone.
 */
int module_file_find(struct module_file *file, const struct module_source *source);

/* Opens again what was found before, through a copy of its path_fd. 0 or a negative errno. */
int module_file_reopen(struct module_file *file, const struct module_source *source, int path_fd);

/* Whether it has that identity now, or at most has been renamed or deleted since it had. */
bool module_file_is_still(const struct module_file *file, const struct module_source *source,
			  const struct file_identity *identity);

void module_file_close(struct module_file *file);

/* An O_PATH descriptor of the process's root folder, or else of its parent's, or -1. */
int module_file_root(const struct module_source *source);
