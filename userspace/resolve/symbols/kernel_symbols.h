/* Names of kernel code: the kernel itself, its modules and BPF programs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/worker/worker.h"

struct kernel_symbols;

struct kernel_symbol {
	const char *name;
	uint64_t start;
};

/* Reads nothing yet. cache_dir is ready for use, or NULL. */
struct kernel_symbols *kernel_symbols_new(struct worker_pool *pool, const char *cache_dir);

/* Stop the pool first. */
void kernel_symbols_free(struct kernel_symbols *symbols);

/* Code that came or went at a time of clock_monotonic(), from perf's KSYMBOL records. */
void kernel_symbols_note(struct kernel_symbols *symbols, uint64_t time, uint64_t start,
			 uint32_t size, const char *name, bool removed);

/* Starts, in a worker, whatever reading it takes to name this address. Cheap if there is none. */
void kernel_symbols_want(struct kernel_symbols *symbols, uint64_t address, uint64_t time);
bool kernel_symbols_is_busy(const struct kernel_symbols *symbols);

/* What stood at the address at that time. Valid until the next note or dispatch. */
bool kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address, uint64_t time,
			 struct kernel_symbol *symbol);

/* No time before this one will be asked about again. */
void kernel_symbols_forget_before(struct kernel_symbols *symbols, uint64_t time);

/* Whether the kernel hides its addresses from cprof. A warning has then given the cure. */
bool kernel_symbols_are_hidden(const struct kernel_symbols *symbols);
