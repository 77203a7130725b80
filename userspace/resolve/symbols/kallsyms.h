/* The text of /proc/kallsyms as a flat, sorted table of the code of the kernel and its modules. */
#pragma once

#include <stdio.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/worker/memory_file.h"
#include "resolve/symbols/kernel_symbols.h"

#define KALLSYMS_MAX_MODULE_NAME 64

struct kallsyms_line {
	uint64_t address;
	bool is_code, is_global;
	const char *name;
	const char *module; /* "" for the kernel itself, "bpf" for a BPF program */
};

/* A line of /proc/modules. Since Linux 6.4, `size` also counts parts that lie elsewhere. */
struct kallsyms_module {
	char name[KALLSYMS_MAX_MODULE_NAME];
	uint64_t start, size;
};

typedef ARRAY(struct kallsyms_module) kallsyms_modules;

/* Cuts `text` into the strings of `line`. */
bool kallsyms_parse_line(char *text, struct kallsyms_line *line);

/* Adds the modules that are live, from the text of /proc/modules. Returns 0 or -ENOMEM. */
int kallsyms_parse_modules(char *text, kallsyms_modules *modules);

/* Writes the table to an empty buffer. `key` stands for what it is true of. */
int kallsyms_build(FILE *text, const kallsyms_modules *modules, uint64_t key, struct buffer *table);

/* Whether a table is whole, undamaged, of this version and for this key. Reads all of it. */
bool kallsyms_is_valid(const struct memory_file *table, uint64_t key);

/* These two are safe on any bytes that are aligned to 8. */
bool kallsyms_is_in_kernel(const struct memory_file *table, uint64_t address);
bool kallsyms_find(const struct memory_file *table, uint64_t address, struct kernel_symbol *symbol);
