/*
 * For each struct that a BPF program reads, libbpf searches all of the kernel's 100,000 types.
 * This gives it the few that matter. To select them, all must be read, which is slow and large,
 * so they are cached until the next boot.
 */
#pragma once

#include <stddef.h>

/*
 * A file in memory with BTF of the kernel's structs that have their names in the BPF object, with
 * all that is embedded in them. `cache_dir` may be NULL. Returns a descriptor or a negative errno.
 */
int kernel_types_open(const void *object, size_t size, const char *cache_dir);
