/* For tests that build ELF files with the real tools, in a folder of their own, and index them. */
#pragma once

#include <criterion/criterion.h>

#include "base/buffer.h"
#include "binary/index/index.h"

/* A suite's .init and .fini. The folder is the current one, and everybody may read it. */
void sample_folder_enter(void);
void sample_folder_leave(void);

/* Runs a shell command, which must succeed. What it printed lasts until the next call. */
char *sample_run(const char *format, ...) PRINTF_LIKE(1);

void sample_write(const char *path, const char *text);

/* The address that nm gives for a symbol. */
uint64_t sample_address(const char *path, const char *symbol);

/* `debug` may be NULL. The index lasts until the next call. */
const struct index *sample_index(const char *path, const char *debug, bool lines);

/* The function at an address, or "?". */
const char *sample_name_at(const struct index *index, uint64_t address);
