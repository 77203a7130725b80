/* The memory of another process. Reading it may block, so only workers do. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "proc/proc_maps.h"

#define REMOTE_SYMBOL_SIZE 96

struct remote {
	/* Returns 0 or a negative errno, which is -EFAULT if nothing is there. */
	int (*read)(const struct remote *remote, void *out, size_t size, uint64_t address);
	pid_t tid;
	int error; /* of the first read that failed */
};

struct remote remote_of(pid_t tid);

/* What can't be read is zeroed. */
bool remote_read(struct remote *remote, void *out, size_t size, uint64_t address);

/* An ELF file as it is loaded. That can be read at once, even if the file is slow or gone. */
struct remote_file {
	struct remote *remote;
	uint64_t start, end, bias;
	uint64_t symbols, names, hashes; /* 0 if it exports nothing */
};

/* Returns false if no 64-bit ELF file is wholly loaded around that mapping of its code. */
bool remote_file_open(struct remote_file *file, struct remote *remote,
		      const struct map_entry *code);

/* The address of a symbol that it exports, or 0. */
uint64_t remote_file_find(const struct remote_file *file, const char *name);
